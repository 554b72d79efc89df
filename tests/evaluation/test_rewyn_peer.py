"""Beside the Rewyn SDK itself: its users change only an import."""

import importlib
import itertools
from pathlib import Path

import pytest

from rewyn_policy import evaluation as ours
from tests.evaluation.helpers import rows, suite, verdict

SCHEMA = {"type": "object", "required": ["a"]}
CALLS = [
    *((name,) for name in ("exact_match", "contains", "json_valid", "no_errors", "not_empty")),
    *(("exact_match", "paris"), ("contains", "PAR"), ("regex_match", r"\d"), ("not_empty", 6)),
    *(("schema_valid", SCHEMA), ("tool_called", "pay"), ("tool_correctness", ["find", "pay"])),
    *(("tool_correctness", []), ("max_cost", 0.5), ("max_latency", 100)),
]
OUTPUTS = ["", " Paris ", "Not Paris", '{"a": 1}', '```json\n{"b": 1}\n```', 'So: {"a": 1}.', "{"]
RUNS = [
    {"tool_calls": [], "cost": 0.5, "latency_ms": 101, "error": "down"},
    {"tool_calls": ["pay"], "cost": 0.6, "latency_ms": 5},
    {"tool_calls": ["pay", "log", "find"], "cost": 0, "latency_ms": 100},
]


@pytest.fixture
def rewyn(missing, tmp_path, monkeypatch):
    monkeypatch.setenv("REWYN_HOME", str(tmp_path / "home"))
    if not importlib.util.find_spec("rewyn"):
        missing("the rewyn package is not installed")
    for part in ("agents", "evaluation", "replay.recorder", "testing"):
        importlib.import_module(f"rewyn.{part}")
    return importlib.import_module("rewyn")


@pytest.fixture
def agent(rewyn):
    @rewyn.tool
    def find(order: int) -> str:
        """Look up an order."""
        return "shipped"

    fake = rewyn.testing.FakeModel
    replies = [fake.tool_call("find", {"order": 1}), "yes"]
    return rewyn.agents.Agent(model=fake(replies), tools=[find])


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_metrics_agree(rewyn, call):
    name, *arguments = call
    with rewyn.start_run("parity"):
        for output, run in itertools.product(OUTPUTS, RUNS):
            theirs, mine = (
                getattr(api, name)(*arguments)(api.Subject(output=output, expected="Paris", **run))
                for api in (rewyn.evaluation, ours)
            )
            fields = "evaluator", "value", "passed", "error"
            assert [getattr(mine, f) for f in fields] == [getattr(theirs, f) for f in fields]


def test_their_results_and_recorded_runs_are_scored(rewyn, agent):
    result = agent.run("Where is it?")
    recorded = rewyn.replay.recorder.RecordedRun.load(result.run_id)
    checks = [ours.exact_match(), ours.tool_correctness(["find"]), ours.no_errors()]
    checks += [lambda run: run.tool_results == ["shipped"] and run.run_id == result.run_id]
    folder = Path("home/runs", result.run_id)
    for run in (result, recorded, folder):
        assert ours.evaluate(run, checks, expected="yes").passed
    for run in (recorded, folder):
        assert ours.evaluate(run, [lambda s: s.recorded.tool_calls[0].arguments == {"order": 1}])


def test_their_agent_is_a_target_and_their_model_a_judge(rewyn, agent):
    judge = ours.LLMJudge(rewyn.testing.FakeModel([verdict(4)], name="grader"), "groundedness")
    checks = [{"equals": "yes"}, {"tools": ["find"]}]
    assert ours.run_suite(suite(1, checks), "out.jsonl", target=agent, evaluators=[judge]).passed
    assert rows()[0]["scores"]["judge_groundedness"]["value"] == 0.75
