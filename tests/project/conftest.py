"""Tests of the project as people meet it: its docs, its examples and its packages."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release import EXAMPLES


@pytest.fixture
def shell(tmp_path):
    """Run a script beside a copy of examples/, with the installed command on PATH."""
    shutil.copytree(EXAMPLES, tmp_path / "examples")

    def run(script, folder=".", **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=tmp_path / folder,
            env=os.environ | {"PATH": path} | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return run
