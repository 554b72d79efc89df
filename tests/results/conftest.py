import json

import pytest

from rewyn_policy.errors import EvidenceError
from rewyn_policy.results.load import load_results


@pytest.fixture
def save(tmp_path):
    """Write text, bytes, or anything else as JSON."""

    def write(content, name="results"):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(save):
    return lambda content, **options: load_results(save(content), **options)


@pytest.fixture
def refusal(load):
    def message(content, **options):
        with pytest.raises(EvidenceError) as caught:
            load(content, **options)
        return str(caught.value)

    return message
