import subprocess
import sys
from pathlib import Path

from tests.testing.helper import PASSES


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_pytest_runs_policy_tests_and_leaves_other_tools_files(run):
    run(PASSES + "- {name: wrong, expect: {verdict: fail}}")
    Path("chart.test.yaml").write_text("suite: a Helm chart\ntests: []")
    Path("empty.test.yaml").write_text("schema: rewyn-policy/test/v1\npolicy: a\ntests: []")
    ran = python("-m", "pytest", "-q", "--continue-on-collection-errors")
    assert "1 failed, 1 passed, 1 error" in ran.stdout
    assert "FAILED policy.test.yaml::wrong" in ran.stdout
    assert "verdict: expected fail, got pass" in ran.stdout
    assert "there are no tests" in ran.stdout


def test_loading_the_plugin_imports_nothing_else():
    code = (
        "import sys, pytest; before = set(sys.modules);"
        "import rewyn_policy.testing.pytest_plugin; print(*sorted(set(sys.modules) - before))"
    )
    assert python("-c", code).stdout.split() == [
        "rewyn_policy",
        "rewyn_policy.testing",
        "rewyn_policy.testing.pytest_plugin",
    ]
