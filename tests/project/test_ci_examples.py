"""The action and the pipelines in examples/ci. Their own scripts run; the CI systems do not."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.attestation.sigstore_stand_in import IDENTITY, ISSUER, Sigstore, token
from tests.release import EXAMPLES

ACTION_FILE = EXAMPLES.parent / "action.yml"
ACTION = yaml.safe_load(ACTION_FILE.read_text())
OURS = "OWNER/rewyn-policy@main"


def example(name):
    return yaml.safe_load((EXAMPLES / "ci" / name).read_text())


@pytest.fixture
def run_job(shell, tmp_path):
    """Run a GitHub job's scripts and our action's check, up to the first that fails."""
    runner = {"GITHUB_ACTIONS": "true", "GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}

    def action(given, more):
        inputs = {
            name: about.get("default", "") for name, about in ACTION["inputs"].items()
        } | given
        inputs["arguments"] += more
        step = ACTION["runs"]["steps"][1]
        variables = {k: inputs[re.search(r"inputs\.(\S+)", v)[1]] for k, v in step["env"].items()}
        return shell(step["run"], **variables, **runner)

    def run(job, more_arguments=""):
        for step in job["steps"]:
            if "run" in step:
                ran = shell(step["run"], step.get("working-directory", "."))
            elif step["uses"] == OURS and not step["with"].get("install-only"):
                ran = action(step["with"], more_arguments)
            else:
                continue
            if ran.returncode:
                break
        return ran

    return run


def test_the_demo(shell):
    ran = shell("sh examples/release/demo.sh")
    assert ran.returncode == 0 and "verified: prompt.txt" in ran.stdout and "json-03" in ran.stdout


def test_the_examples_policy_tests_pass(shell):
    assert shell("rewyn-policy test examples").returncode == 0


def test_actionlint_passes_the_workflows_and_their_use_of_the_action(program, tmp_path):
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github" / "workflows").mkdir(parents=True)
    shutil.copy(ACTION_FILE, tmp_path)
    for file in EXAMPLES.glob("*/github-*.yaml"):
        (workflows / file.name).write_text(file.read_text().replace(OURS, "./"))
    assert len(list(workflows.iterdir())) >= 3
    subprocess.run([program("actionlint")], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("broken", "code", "verdict"), [(False, 0, "pass"), (True, 1, "fail")])
def test_the_merge_gate(run_job, tmp_path, broken, code, verdict):
    shutil.copytree(EXAMPLES, tmp_path / "base" / "examples")
    bot = tmp_path / "examples" / "suite" / "bot.py"
    bot.write_text(
        bot.read_text()
        .replace("9 to 5", "late" if broken else "9 to 5")
        .replace("30", "3" if broken else "30")
    )
    ran = run_job(example("github-merge-gate.yaml")["jobs"]["gate"])
    assert (ran.returncode, (tmp_path / "output").read_text()) == (code, f"verdict={verdict}\n"), (
        ran.stdout
    )
    assert (
        f": {verdict}" in (tmp_path / "summary").read_text() and (tmp_path / "report.html").exists()
    )


def test_the_actions_inputs_are_never_run(run_job, tmp_path):
    step = {"uses": OURS, "with": {"results": "$(touch ran); `touch ran`", "policy": "builtin:rag"}}
    assert run_job({"steps": [step]}).returncode == 2 and not (tmp_path / "ran").exists()


def test_the_keyless_release(run_job, shell, tmp_path):
    jobs = example("github-release.yaml")["jobs"]
    assert "id-token" not in jobs["eval"].get("permissions", {})
    assert run_job(jobs["eval"]).returncode == 0
    shell("mkdir evidence && mv results.jsonl evidence")
    with Sigstore().serve() as services:
        (tmp_path / "config.json").write_text(json.dumps(services.trust_config))
        (tmp_path / "token").write_text(token())
        ran = run_job(jobs["sign"], "--trust-config=config.json\n--identity-token=token")
    assert ran.returncode == 0, ran.stdout
    verify = "rewyn-policy verify examples/suite/bot.py --attestation release/verdict.sigstore.json"
    signer = f"--identity {IDENTITY} --issuer {ISSUER} --trusted-root config.json"
    assert shell(f"{verify} {signer} --policy examples/suite/policy.yaml").returncode == 0


def test_the_gitlab_pipeline(shell, tmp_path):
    pipeline = example("gitlab-ci.yaml")
    shell("rewyn-policy keygen gate")
    for name in ("eval", "check", "sign"):
        key = {"GATE_KEY": (tmp_path / "gate.key").read_text()} if name == "sign" else {}
        ran = shell("\n".join(pipeline[name]["script"]), **key)
        assert ran.returncode == 0, ran.stdout
        assert all(Path(tmp_path, file).exists() for file in pipeline[name]["artifacts"]["paths"])
