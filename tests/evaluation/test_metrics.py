import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewyn_policy.evaluation import EvaluationError, Subject
from rewyn_policy.evaluation import metrics as m

PERSON = {"type": "object", "required": ["age"], "properties": {"age": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("metric", "run", "value"),
    [
        (m.exact_match(), Subject(output=" paris\n", expected="Paris"), 1),
        (m.exact_match("Rome"), Subject(output="Paris", expected="Paris"), 0),
        (m.exact_match("Paris", case_sensitive=True), "paris", 0),
        (m.exact_match(0), "0", 1),
        (m.exact_match("caf\u00e9"), "cafe\u0301", 1),
        (m.exact_match({"a": 1, "b": [2]}), '{"b":[2],"a":1}', 1),
        (m.exact_match({"a": 1}), '{"a":2}', 0),
        (m.contains("REFUND"), "a refund", 1),
        (m.contains(), Subject(output="no", expected="yes"), 0),
        (m.contains_all(["a", "b"]), "a b", 1),
        (m.contains_all(["one", "two"]), "one", 0.5),
        (m.contains_all(["one", "two"]), "three", 0),
        (m.regex_match(r"\d+"), "order 12", 1),
        (m.regex_match(r"\d+", full=True), "order 12", 0),
        (m.json_valid(), "null", 1),
        (m.json_valid(), '```json\n{"a": 1}\n```', 1),
        (m.json_valid(), 'Here: {"a": 1}.', 1),
        (m.json_valid(strict=True), 'Here: {"a": 1}.', 0),
        (m.json_valid(), "As shown in [1].", 0),
        (m.json_valid(), '{"a": ["b"], "c":', 0),
        (m.json_valid(), '{"a": NaN}', 0),
        (m.json_valid(), "[" * 5000, 0),
        (m.schema_valid(PERSON), '{"age": 3}', 1),
        (m.schema_valid(PERSON), '{"age": "3"}', 0),
        (m.schema_valid(PERSON), "three", 0),
        (m.tool_called("pay"), Subject(tool_calls=["find", "pay"]), 1),
        (m.tool_called("pay"), Subject(tool_calls=["payment"]), 0),
        (m.tool_correctness(["find", "pay"]), Subject(tool_calls=["pay", "find"]), 1),
        (m.tool_correctness(["find", "pay"]), Subject(tool_calls=["pay"]), 0.5),
        (m.tool_correctness(["a", "b"], ordered=True), Subject(tool_calls=["b", "a"]), 0),
        (m.tool_correctness([]), Subject(tool_calls=["pay"]), 0),
        (m.tool_correctness(), Subject(tool_calls=["a"], expected={"tools": ["a"]}), 1),
        (m.no_errors(), "fine", 1),
        (m.no_errors(), Subject(error="boom"), 0),
        (m.no_errors(), Subject(tool_errors=["pay"]), 0),
        (m.not_empty(), " \n", 0),
        (m.not_empty(2), "ab", 1),
    ],
)
def test_values(metric, run, value):
    score = metric(run)
    assert (score.value, score.passed, score.error) == (value, value == 1, None)
    assert bool(score.reason) == (value != 1)


@pytest.mark.parametrize(
    "metric", [m.exact_match(), m.contains(), m.contains(""), m.contains_all()]
)
def test_with_nothing_to_compare_it_says_so(metric):
    score = metric("")
    assert not score.passed
    assert "no expected value" in score.reason
    assert score.error


@pytest.mark.parametrize("needles", [[], ["a", " "], "abc"])
def test_needles_that_anything_holds_are_an_error(needles):
    assert m.contains_all(needles)("abc").error


def test_budgets_give_the_amount_and_unknown_is_not_zero():
    run = Subject(cost=0.1 + 0.2, latency_ms=1500)
    assert m.max_cost(0.3)(run).passed
    assert (m.max_latency(1000)(run).value, m.max_latency(1000)(run).passed) == (1500, False)
    assert "unknown" in m.max_cost(1)(Subject()).error
    assert "unknown" in m.max_latency(1)(Subject()).error


def test_bad_arguments_are_refused_at_once():
    with pytest.raises(EvaluationError, match="regular expression"):
        m.regex_match("(")
    with pytest.raises(EvaluationError, match="JSON Schema"):
        m.schema_valid({"type": "objet"})


def test_a_schema_fetches_nothing(service):
    service.RequestHandlerClass = lambda *_: service.requests.append("fetched")
    assert m.schema_valid({"$ref": f"{service.url}/schema"})("{}").error
    assert not service.requests


@given(st.text('{}[]",:`\n 1anul\\\ud800', max_size=12))
def test_json_is_never_an_error_and_strict_json_is_json(text):
    assert m.json_valid()(text).error is None
    if m.json_valid(strict=True)(text).passed:
        json.loads(text)
