from pathlib import Path
from textwrap import dedent

import pytest

from tests.testing.helper import GIVEN, POLICY, SUPPORT


@pytest.fixture
def run(cli):
    """Write a policy and its tests, and run them."""

    def command(tests, *options, policy=SUPPORT, given=GIVEN):
        Path("policy.yaml").write_text(POLICY + dedent(policy))
        head = "schema: rewyn-policy/test/v1\npolicy: policy.yaml\n"
        Path("policy.test.yaml").write_text(f"{head}{dedent(given)}\ntests:\n{dedent(tests)}")
        return cli("test", *options)

    return command
