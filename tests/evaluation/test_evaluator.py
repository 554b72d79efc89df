import asyncio
import math
import subprocess
import sys

import pytest

from rewyn_policy.evaluation import (
    EvaluationError,
    EventType,
    Score,
    Subject,
    aevaluate,
    contains,
    evaluate,
    evaluator,
    exact_match,
    listen,
    max_cost,
    max_latency,
)


def returning(value, **options):
    return evaluator(lambda _: value, **options)


def test_the_bare_decorator_gives_a_callable_evaluator():
    @evaluator
    def refunded(run):
        return "refund" in run.output

    score = refunded(Subject(output="refund sent"))
    assert (score.evaluator, score.passed, score.value) == ("refunded", True, 1)
    assert (score.reason, score.error) == ("", None)
    assert not refunded("no")


def test_options_and_async_functions():
    @evaluator(name="toxicity", threshold=0.2, weight=3, version="2", higher_is_better=False)
    async def measure(run):
        await asyncio.sleep(0)
        return float(run.output), "measured"

    assert [measure(text).passed for text in ("0.1", "0.2", "0.3")] == [True, True, False]
    score = measure("0.1")
    assert (score.evaluator, score.weight, score.reason) == ("toxicity", 3, "measured")


@pytest.mark.parametrize(
    ("returned", "value", "passed"),
    [
        (True, 1, True),
        (False, 0, False),
        (0.5, 0.5, True),
        (0.49, 0.49, False),
        (1, 1, True),
        ((0.9, "close"), 0.9, True),
        (Score(evaluator="other", value=0.1, passed=True), 0.1, True),
    ],
)
def test_what_may_be_returned(returned, value, passed):
    score = returning(returned)("x")
    assert (score.value, score.passed, score.error) == (value, passed, None)


@pytest.mark.parametrize(
    "returned",
    [
        *("FAIL", "", None, math.nan, math.inf, 1.01, -0.1, 4, [True], {"value": 1}),
        *(("yes", "why"), (True, "why", "more"), (math.nan, "why")),
        *(Score(value=math.nan, passed=True), Score(value=1, passed=True, error="broke")),
    ],
    ids=repr,
)
@pytest.mark.parametrize("higher_is_better", [True, False])
def test_anything_else_is_an_errored_score(returned, higher_is_better):
    score = returning(returned, higher_is_better=higher_is_better)("x")
    assert score.error
    assert not score.passed


@pytest.mark.parametrize("failure", [KeyError("k"), SystemExit(0), asyncio.CancelledError()])
def test_one_that_raises_fails_and_the_rest_go_on(failure):
    def broken(_):
        raise failure

    result = evaluate("x", [broken, returning(True)])
    assert [score.passed for score in result.scores] == [False, True]
    assert result.failures()[0].error.startswith(type(failure).__name__)
    assert not result.passed


def test_the_value_is_weighted_and_budgets_do_not_distort_it():
    run = Subject(output="Paris", cost=3.0, latency_ms=800)
    scorers = [exact_match(), returning(0.2, weight=3, name="low"), max_cost(5), max_latency(900)]
    result = evaluate(run, scorers, expected="paris")
    assert result.value == pytest.approx((1 + 3 * 0.2) / 4)
    assert [score.evaluator for score in result.failures()] == ["low"]
    assert (result.by_name()["max_cost"].value, result.by_name()["max_latency"].value) == (3, 800)


def test_checking_nothing_is_no_pass():
    assert not evaluate("x", []).passed


def test_both_forms_work_inside_a_running_loop():
    async def main():
        return await aevaluate("abc", [contains("b")]), evaluate("abc", [contains("z")])

    assert [result.passed for result in asyncio.run(main())] == [True, False]


def test_every_score_is_an_event_until_the_listener_leaves():
    events = []
    with listen(events.append):
        evaluate("abc", [contains("b"), returning(None, name="odd", version="7")])
    evaluate("abc", [contains("b")])
    assert {event.type for event in events} == {EventType.EVALUATION_SCORED}
    seen = [(e.payload["evaluator"], e.payload["passed"], e.payload["version"]) for e in events]
    assert seen == [("contains", True, "1"), ("odd", False, "7")]


def test_a_broken_listener_changes_no_score():
    with listen(lambda _: 1 / 0), pytest.warns(UserWarning, match="ZeroDivisionError"):
        assert contains("b")("abc").passed


def test_the_fingerprint_follows_code_version_and_arguments():
    def first(_):
        return True

    def second(_):
        return False

    scorers = [evaluator(first), evaluator(second), evaluator(first, version="2")]
    scorers += [evaluator(first, threshold=0.9), contains("a"), contains("b")]
    assert len({scorer.fingerprint() for scorer in scorers}) == len(scorers)
    assert evaluator(first).fingerprint() == scorers[0].fingerprint()


def test_misuse_is_explained():
    with pytest.raises(EvaluationError, match="cannot score a int"):
        evaluate(3, [contains("3")])
    with pytest.raises(EvaluationError, match="name="):
        evaluator("tone")


def test_importing_the_package_loads_no_sdk():
    heavy = "anthropic", "openai", "opentelemetry", "httpx2", "jsonschema", "rich"
    code = f"import sys, rewyn_policy.evaluation; print([m for m in {heavy} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
