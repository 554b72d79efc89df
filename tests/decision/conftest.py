import pytest

from tests.release import rows, write_policy, write_results


@pytest.fixture
def gate(cli):
    """Check some rules against a release, through the command, and get its JSON."""

    def run(*rules, results=None, baseline=None, flags=(), about=None, before=None, **policy):
        write_policy("policy.yaml", *rules, **policy)
        write_results("new.jsonl", rows() if results is None else results, **(about or {}))
        if baseline is not None:
            flags = (*flags, "--baseline", write_results("old.jsonl", baseline, **(before or {})))
        return cli("check", "new.jsonl", "--policy", "policy.yaml", "--format", "json", *flags)

    return run
