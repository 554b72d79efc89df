"""Whatever a file holds, the outcome is results or a clear error."""

import copy
import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewyn_policy.errors import EvidenceError
from rewyn_policy.results.load import load_results
from rewyn_policy.results.readers import registered
from tests.results.helper import SAMPLES, document, lines, members, outline, sample, scores


def _shrunk(value):
    if isinstance(value, dict):
        noise = ("events", "events_data", "messages", "tokenUsage", "fewshot_config")
        return {key: _shrunk(item) for key, item in value.items() if key not in noise}
    return (
        [_shrunk(item) for item in (value[:1] + value[1:][-1:])] if type(value) is list else value
    )


def _lm_eval():
    results = document(next(SAMPLES.glob("lm-eval/results*")).relative_to(SAMPLES).with_suffix(""))
    row = {"doc_id": 0, "doc": {"level": 1}, "filter": "none", "metrics": ["acc"], "acc": 0.9}
    return results | {"samples": {"capitals_mc": [row]}, "n-samples": {}}


_INSPECT = members("inspect.eval")
_NAMES = ["rewyn-report", "rewyn-eval-dataset", "inspect-odd-values", "promptfoo-nan", "deepeval"]
DOCUMENTS = {name: document(f"{name}.json") for name in (*_NAMES, "pydantic-evals")} | {
    "inspect": _INSPECT["header.json"] | {"samples": _INSPECT["summaries.json"]},
    "inspect-reduced": _INSPECT["header.json"] | {"reductions": _INSPECT["reductions.json"]},
    "lm-eval": _lm_eval(),
    "jsonl": [
        {"schema": "rewyn-policy/results/v1", "tool": "t", "time": "2030-01-31T00:00:00Z"},
        {"case": "a", "trial": 1, "tags": ["t"], "cost": 1, "scores": {"m": {"value": 1}, "n": 1}},
    ],
}
DOCUMENTS = {name: _shrunk(content) for name, content in DOCUMENTS.items()}
FILES = {name: sample(name) for name in ("ragas.csv", "promptfoo.csv", "pytest.xml")} | {
    "own.csv": b"case,trial,tags,passed,m,cost\na,0,x,true,0.5,1\nb,1,y,false,1,2\n",
    "promptfoo.xml": sample("promptfoo.xml"),
    "promptfoo.jsonl": b"\n".join(sample("promptfoo.jsonl").splitlines()[:2]),
    "gzip": (SAMPLES / "ragas.csv.gz").read_bytes(),
    "zstandard": (SAMPLES / "inspect.eval").read_bytes(),
    "deflate": (SAMPLES / "rewyn-bundle.zip").read_bytes(),
}
ODD = [None, True, 0, -1, 10**30, 10**400, 1.5, 1e300, float("nan"), "", " ", "x", "\0", "\ud800"]
ODD += ["9999-12-31T23:59:59-12:00", [], [None], [[1]], [{}], {}, {"": None}, {"a": {"b": []}}]


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "results"

    def read(data, **options):
        path.write_bytes(data)
        try:
            return load_results(path, **options)
        except EvidenceError as error:
            assert str(error).startswith(f"{path}: ")
            return None

    return read


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def spoiled(content, place, value):
    holder = content = copy.deepcopy(content)
    for key in place[:-1]:
        holder = holder[key]
    if value is ...:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    return json.dumps(content).encode()


@pytest.mark.parametrize("name", DOCUMENTS)
@given(data=st.data())
def test_any_value_anywhere(attempt, name, data):
    place = data.draw(st.sampled_from(list(places(DOCUMENTS[name]))))
    value = data.draw(st.sampled_from([..., *ODD]))
    attempt(spoiled(DOCUMENTS[name], place, value), keep_texts=data.draw(st.booleans()))


@pytest.mark.parametrize("name", FILES)
@given(data=st.data())
def test_any_bytes_anywhere(attempt, name, data):
    content = FILES[name]
    at = data.draw(st.integers(0, len(content) - 1) | st.integers(-300, -1)) % len(content)
    added = data.draw(st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n", b"<", b"1e999"]))
    changed = content[:at] + added + content[at + data.draw(st.sampled_from([0, len(added), 9])) :]
    results = attempt(changed, target="candidate")
    if results and not results.incomplete and name in ("gzip", "zstandard", "deflate"):
        assert outline(results) == outline(attempt(content))


@pytest.mark.parametrize("format", registered())
def test_any_file_in_any_named_format(attempt, format):
    for content in (*FILES.values(), b"[]", b"{}", b"[1]", b"null", b"PK\x05\x06" + bytes(18)):
        attempt(content, format=format)
    for content in DOCUMENTS.values():
        attempt(json.dumps(content).encode(), format=format)


@pytest.mark.parametrize("name", ["rewyn-report.json", "deepeval.json", "pytest.xml"])
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_document_cut_anywhere_is_refused(attempt, name, share):
    content = sample(name).strip()
    assert attempt(content[: int(len(content) * share)]) is None


CASES = st.dictionaries(
    st.text('ab,;"\t\n', max_size=5).map("c{}é".format), st.floats(-1e9, 1e9), min_size=1
)


@given(CASES, st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_what_is_written_is_read_back(attempt, cases, separator, encoding):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("case", "m"), *cases.items()])
    rows = lines(*({"case": case, "scores": {"m": value}} for case, value in cases.items()))
    for text in (table.getvalue(), rows):
        results = attempt(text.encode(encoding))
        assert results.ids == list(cases)
        assert scores(results, "m") == [(value, None) for value in cases.values()]
