import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from rewyn_policy.evaluation.suite import SuiteFile
from tests.evaluation.helpers import EXAMPLES, ROOT


@pytest.fixture(autouse=True)
def _examples(_isolated, monkeypatch):
    monkeypatch.delenv("MODEL", raising=False)
    for folder in ("suite", "judge", "agent-or-workflow"):
        shutil.copytree(EXAMPLES / folder, Path("examples", folder))


def shell(script, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    return subprocess.run(["sh", "-ec", script], env=environment, capture_output=True).returncode


def test_the_suite_passes_and_its_regressed_answers_fail_on_one_case(cli):
    check = "check", "out.jsonl", "-p", "examples/suite/policy.yaml", "--format", "json"
    cli(
        "eval",
        "examples/suite/suite.yaml",
        "-o",
        "out.jsonl",
        "-e",
        "examples/suite/checks.py:brief",
    )
    assert cli(*check).code == 0
    regressed = "scripted:examples/suite/regressed.yaml"
    cli("eval", "examples/suite/suite.yaml", "-o", "out.jsonl", "-t", regressed)
    assert cli(*check).json["rules"][0]["cases"] == ["refund-terms"]


def test_agent_against_workflow_shows_partial_credit_and_both_costs(cli):
    suite = "examples/agent-or-workflow/suite.yaml"
    agent, workflow = (
        cli("eval", suite, "-t", f"systems:{name}", "-o", f"{name}.jsonl", "--format", "json").json
        for name in ("agent", "workflow")
    )
    assert agent["metrics"]["contains_all"] == {"pass_rate": 0.5, "mean": 0.75, "errors": 0}
    assert workflow["pass_rate"] == 1
    assert 0 < agent["usage"]["input_tokens"] < workflow["usage"]["input_tokens"]
    facts = cli("show", "workflow.jsonl", "--baseline", "agent.jsonl", "--format", "json").json
    assert 0 < facts["baseline"]["cost"]["total"] == agent["cost"] < facts["cost"]["total"]


def test_the_calibrated_judge_passes_its_policy(cli):
    judge = "scripted:examples/judge/verdicts.yaml"
    cli("calibrate", "examples/judge/labels.csv", "--judge", judge, "-o", "out.jsonl")
    assert cli("check", "out.jsonl", "-p", "examples/judge/policy.yaml").code == 0


def test_the_matrix_is_a_valid_workflow(program):
    subprocess.run([program("actionlint"), EXAMPLES / "shards/github-matrix.yaml"], check=True)


def test_the_matrix_passes_only_with_every_shard():
    jobs = yaml.safe_load((EXAMPLES / "shards/github-matrix.yaml").read_text())["jobs"]
    run, check = (
        next(step["run"] for step in job["steps"] if "rewyn-policy" in step.get("run", ""))
        for job in jobs.values()
    )
    codes = [
        (shell(run, SHARD=str(n)), shell(check))
        for n in jobs["eval"]["strategy"]["matrix"]["shard"]
    ]
    assert codes == [(0, 2), (0, 2), (0, 0)]


def test_the_indexed_jobs_pods_cover_the_suite_even_if_one_restarts(cli):
    job = yaml.safe_load((EXAMPLES / "shards/indexed-job.yaml").read_text())["spec"]
    (script,) = job["template"]["spec"]["containers"][0]["args"]
    for index in (*range(job["completions"]), 0):
        assert shell(script, JOB_COMPLETION_INDEX=str(index)) == 0
    assert cli("check", "results", "-p", "examples/suite/policy.yaml").code == 0


@pytest.mark.parametrize("page", ["evaluation.md", "scoring.md"])
def test_the_docs_python_runs_and_their_suites_load(page):
    text, names = (ROOT / "docs" / page).read_text(), {}
    blocks = re.findall(r"^```(python|yaml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        else:
            SuiteFile.model_validate({"name": "n", "dataset": "d"} | yaml.safe_load(block))
