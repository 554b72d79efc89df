"""Each tool's own files give the tool's own counts, with errors kept apart."""

import pytest

from rewyn_policy.results.load import load_results
from tests.results.helper import SAMPLES, outline, statuses, total

ONE_FAILED = {"scored": 47, "application error": 1}
ONE_UNSCORED = {"scored": 47, "scorer error": 1}
EXPECTED = [
    ("rewyn-report.json.gz", "rewyn", 48, ONE_FAILED, "exact_match", 40),
    ("rewyn-bundle.zip", "rewyn", 48, {"scored": 48}, "similarity", 0.9301229166666666 * 48),
    ("rewyn-eval-dataset.json.gz", "rewyn", 48, {"scored": 48}, "score", 0.88173125 * 48),
    ("rewyn-eval-run.json.gz", "rewyn", 1, {"scored": 1}, "not_empty", 1),
    ("inspect.eval", "inspect", 48, {"scored": 141, "application error": 3}, "graded", 121.5),
    ("inspect-0.3.52.eval", "inspect", 5, {"scored": 8, "application error": 2}, "includes", 4),
    ("promptfoo.json.gz", "promptfoo", 48, ONE_FAILED, "concise", 46.519480519480524),
    ("promptfoo.jsonl.gz", "promptfoo", 48, ONE_FAILED, "score", 43.25974025974026),
    ("promptfoo.csv.gz", "promptfoo", 48, ONE_FAILED, "exact", 40),
    ("promptfoo.xml.gz", "junit", 48, ONE_FAILED, "passed", 40),
    ("lm-eval", "lm-eval", 88, {"scored": 88}, "exact_match_last_line", 41),
    ("deepeval.json.gz", "deepeval", 48, ONE_UNSCORED, "similarity", 0.9499127659574468 * 47),
    (
        "pydantic-evals.json.gz",
        "pydantic-evals",
        48,
        {"scored": 93, "scorer error": 1, "application error": 2},
        "similarity",
        0.949374193548387 * 93,
    ),
    ("ragas.csv.gz", "ragas", 48, ONE_UNSCORED, "exact_match", 40),
    ("pytest.xml.gz", "junit", 48, ONE_FAILED | {"scored": 45, "skipped": 2}, "passed", 39),
]


def _load(name, **options):
    target = "candidate" if name.startswith("promptfoo") else None
    return load_results(SAMPLES / name, target=target, **options)


@pytest.mark.parametrize(("name", "format", "cases", "counts", "metric", "amount"), EXPECTED)
def test_counts_and_sums_are_the_tools_own(name, format, cases, counts, metric, amount):
    results = _load(name)
    assert (results.origins[0].format, len(results.ids)) == (format, cases)
    assert statuses(results) == counts
    assert total(results, metric) == pytest.approx(amount)
    assert results.incomplete is None


@pytest.mark.parametrize("name", [row[0] for row in EXPECTED])
def test_the_first_file_read_again_gives_the_same_with_or_without_texts(name):
    results = _load(name)
    (origin,) = results.origins
    folder = SAMPLES / name if (SAMPLES / name).is_dir() else SAMPLES
    again = load_results(
        folder / origin.name, format=origin.format, target=origin.target, keep_texts=True
    )
    assert outline(again) == outline(results)
    assert again.origins == results.origins


@pytest.mark.parametrize(
    "name",
    [
        "rewyn-report.json.gz",
        "inspect.eval",
        "promptfoo.csv.gz",
        "deepeval.json.gz",
        "ragas.csv.gz",
    ],
)
def test_outputs_are_kept_on_request(name):
    assert _load(name, keep_texts=True).columns.texts[0].output == "Paris"


def test_promptfoos_formats_name_cases_alike():
    ids = [_load(f"promptfoo.{suffix}.gz").ids for suffix in ("json", "jsonl", "csv", "xml")]
    assert ids[0][0] == "cap-france"
    assert ids == [ids[0]] * 4


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("rewyn-report.json.gz", ("capitals", "easy")),
        ("inspect.eval", ("capitals", "difficulty:easy")),
        ("promptfoo.json.gz", ("capitals", "difficulty:easy")),
        ("lm-eval", ("capitals", "difficulty:easy", "qa", "qa_capitals")),
        ("deepeval.json.gz", ("capitals", "easy")),
        ("pydantic-evals.json.gz", ("capitals",)),
        ("pytest.xml.gz", ("capitals",)),
    ],
)
def test_tags_come_from_each_tools_metadata(name, tags):
    assert _load(name).tags[0] == tags
