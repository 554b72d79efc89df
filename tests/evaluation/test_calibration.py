import pytest

from rewyn_policy.evaluation import LLMJudge
from rewyn_policy.evaluation.calibration import calibrate
from tests.evaluation.helpers import EXAMPLES, completion, policy, rows, suite, verdict, write


def labelled(pairs):
    """A file of labels, and a scripted judge, from (label, grade or grades) pairs."""
    table = "".join(f"e{n},q,a,{label}\n" for n, (label, _) in enumerate(pairs))
    script = {
        f"e{n}": [verdict(grade) for grade in (grades if isinstance(grades, list) else [grades])]
        for n, (_, grades) in enumerate(pairs)
    }
    return write(
        "labels.csv", f"id,input,output,label\n{table}"
    ), f"scripted:{write('j.json', script)}"


def measure(pairs, repeats=1):
    labels, judge = labelled(pairs)
    return calibrate(labels, LLMJudge(judge), "out.jsonl", repeats=repeats)


def test_kappa_for_pass_and_fail():
    # Observed agreement 0.7, and 0.5 by chance: (0.7 - 0.5) / (1 - 0.5).
    found = measure(
        [("pass", 5)] * 20 + [("pass", 3)] * 5 + [("fail", 4)] * 10 + [("FAIL", 1)] * 15
    )
    assert found.figures == {"kappa": 0.4, "agreement": 0.7, "false_pass": 0.2, "leniency": 0.1}
    assert found.confusion == [[15, 10], [5, 20]]


def test_weighted_kappa_is_twice_the_covariance_over_the_spread():
    from statistics import covariance, fmean, pvariance

    pairs = [(1, 2), (1, 1), (2, 4), (3, 3), (4, 5), (5, 5), (5, 3), (2, 2), (4, 4)]
    a, b = zip(*pairs, strict=True)
    shared = covariance(a, b) * (len(a) - 1) / len(a)
    kappa = 2 * shared / (pvariance(a) + pvariance(b) + (fmean(a) - fmean(b)) ** 2)
    assert measure(pairs).figures["kappa"] == pytest.approx(kappa)


def test_a_judge_that_passes_everything_has_no_kappa_and_is_refused(cli):
    found = measure([(5, 5)] * 9 + [(1, 5)], repeats=2)
    assert (found.figures["kappa"], found.figures["agreement"]) == (0, 0.9)
    ran = cli("check", "out.jsonl", "-p", EXAMPLES / "judge/policy.yaml", "--format", "json")
    assert [rule["outcome"] for rule in ran.json["rules"]] == ["fail", "fail", "pass"]


def test_the_gate_recomputes_the_same_figures(cli):
    found = measure([(5, [5, 5, 4]), (1, 1), (2, [1, 2, 3]), (4, 4)], repeats=3)
    assert found.figures["stability"] == pytest.approx((1 / 3 + 1 + 0 + 1) / 4)
    facts = cli("show", "out.jsonl", "--format", "json").json["metrics"]
    assert {name: facts[name]["mean"] for name in facts} == pytest.approx(found.figures)


def test_a_judges_errors_reach_the_gate(cli):
    assert len(measure([(5, 5), (1, 1), (1, 9)]).errors) == 1
    assert cli("check", "out.jsonl", "-p", policy({"require": "metrics.kappa.mean > 0"})).code == 2


@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        ([5, 5], "every label"),
        ([5, "fail"], "mixes"),
        ([1, 0], 'line 3: "label" should be a grade'),
    ],
)
def test_labels_that_measure_nothing_are_refused(cli, labels, problem):
    path, judge = labelled([(label, 5) for label in labels])
    ran = cli("calibrate", path, "--judge", judge)
    assert ran.code == 2
    assert problem in ran.text


def test_a_suites_judge_is_costed_recorded_and_never_shown_the_label(cli, service):
    service.respond = lambda _: (200, completion(verdict(4)))
    models, prices = (
        {"openai:j": {"base_url": service.url}},
        {"openai:j": {"input": 1, "output": 0}},
    )
    suite(judge={"model": "openai:j", "votes": 2}, models=models, prices=prices)
    labels, _ = labelled([("pass", 5), ("fail", 5)])
    command = "calibrate", labels, "--suite", "suite.yaml", "--rubric", "Rhymes.", "--format=json"
    live = cli(*command, "--record", "calls", "-o", "live.jsonl")
    assert (live.code, live.json["cost"], len(service.requests)) == (0, 0.012, 12)
    assert service.requests[0][0]["messages"][1]["content"] == '{"task":"q","answer":"a"}'
    assert cli(*command, "--replay", "calls", "-o", "out.jsonl").out == live.out
    assert (rows(), len(service.requests)) == (rows("live.jsonl"), 12)


def test_a_judge_from_python(cli):
    labels, judge = labelled([(5, 5), (1, 1)])
    write("checks.py", f"from rewyn_policy.evaluation import LLMJudge\nj = LLMJudge('{judge}')")
    assert cli("calibrate", labels, "-e", "checks:j", "--format=json").json["kappa"] == 1
    assert "there is no judge" in cli("calibrate", labels).text
