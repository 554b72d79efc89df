"""What every test may use: the command, outside programs, and seeded property tests."""

import json
import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from rewyn_policy.cli import run

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def text(self):
        """Both streams, with wrapped lines joined again."""
        return " ".join((self.out + self.err).split())

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    monkeypatch.setenv("REWYN_POLICY_DEBUG", "1")
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "FORCE_COLOR", "NO_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command in this process, in an empty working directory."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        capsys.readouterr()
        return Ran(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def missing():
    """Skip for want of something from outside; in CI, fail."""

    def stop(reason):
        (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(reason)

    return stop


@pytest.fixture(scope="session")
def program(missing):
    """The path of an outside program."""
    return lambda name: shutil.which(name) or missing(f"{name} is not on PATH")
