import shutil

import pytest

from rewyn_policy.errors import EvidenceError
from rewyn_policy.results.load import load_results
from tests.results.helper import SAMPLES, lines, scores

STAMP = "2030-01-31T12-00-00.5"


@pytest.fixture
def run(save):
    """Write a run of one task, and load its folder."""

    def write(figures, *rows, size=2, **more):
        sizes = {"t": {"effective": size}}
        results = {"results": {"t": figures}, "versions": {"t": 1}, "n-samples": sizes} | more
        save(lines(*({"resps": []} | row for row in rows)), f"out/samples_t_{STAMP}.jsonl")
        return load_results(save(results, f"out/results_{STAMP}.json").parent)

    return write


def test_every_samples_file_is_evidence_and_is_read_once():
    (origin,) = load_results(SAMPLES / "lm-eval").origins
    assert [file.name.partition("_")[0] for file in origin.files] == ["results", *["samples"] * 5]


def test_results_alone_are_reported_figures_by_task_and_group(tmp_path):
    results = load_results(shutil.copy(next(SAMPLES.glob("lm-eval/results*")), tmp_path))
    reported = results.runs[0].reported
    assert (results.trials, results.incomplete, len(reported)) == (0, None, 12)
    assert reported["metrics.qa_exact_match_strict.mean"].value == 40 / 48
    assert reported["metrics.questions_ppl_word_perplexity.mean"].value == pytest.approx(15.714492)


def test_a_samples_file_alone_is_one_task(tmp_path):
    results = load_results(shutil.copy(next(SAMPLES.glob("lm-eval/*arithmetic*")), tmp_path))
    assert (results.ids[0], results.trials) == ("qa_arithmetic/0", 16)


def test_a_samples_file_named_first_does_not_hide_the_other_tasks():
    samples, results = (next(SAMPLES.glob(f"lm-eval/{name}*")) for name in ("samples", "results"))
    assert load_results(samples, results).trials == load_results(results, samples).trials == 88


def test_a_missing_samples_file_makes_it_incomplete(tmp_path):
    shutil.copytree(SAMPLES / "lm-eval", tmp_path / "out", ignore=shutil.ignore_patterns("*_mc_*"))
    assert "capitals_mc are missing" in load_results(tmp_path / "out").incomplete


def test_short_samples_make_it_incomplete(run):
    assert "1 of its 2 documents" in run({"acc,none": 0.5}, {"doc_id": 0, "acc": 1}).incomplete


def test_samples_that_contradict_their_results_make_it_incomplete(run):
    configs = {"t": {"metric_list": [{"metric": "acc", "aggregation": "mean"}]}}
    results = run({"acc,none": 0.5}, {"doc_id": 0, "acc": 1}, size=1, configs=configs)
    assert "give acc as 1, and its results as 0.5" in results.incomplete


def test_old_rows_take_their_filters_in_order(run):
    rows = [{"doc_id": 0, "em": value} for value in (0, 1)]
    results = run({"em,strict": 0, "em,loose": 1}, *rows, size=1)
    assert (scores(results, "em_strict"), scores(results, "em_loose")) == (
        [(0, False)],
        [(1, True)],
    )


def test_a_figure_that_is_not_a_mean_is_never_recomputed_as_one(run):
    row = {"doc_id": 0, "acc": "1.0", "code": "x", "perplexity": -2.0, "f1": [1, 0], "median": 3}
    results = run({"acc,none": 1, "perplexity,none": 7.4, "median,none": 9}, row, size=1)
    assert set(results.columns.metrics) == {"acc", "log_likelihood"}
    assert results.runs[0].reported["metrics.perplexity.mean"].value == 7.4


def test_a_repeated_document_is_refused(run):
    with pytest.raises(EvidenceError, match=r"samples_t_.*row 2: t/0 appears more often"):
        run({"acc,none": 1}, *[{"doc_id": 0, "acc": 1}] * 2)


def test_the_layout_of_version_0_3(load):
    figures = {"piqa": {"acc": 0.7, "acc_stderr": 0.01}, "lambada": {"ppl": 3.5}}
    config = {"model_args": "pretrained=gpt2,dtype=auto"}
    (run,) = load({"results": figures, "versions": {"piqa": 0}, "config": config}).runs
    assert list(run.reported) == ["metrics.piqa_acc.mean", "metrics.lambada_ppl.mean"]
    assert (run.model, run.scorers) == ("gpt2", {"piqa": "0"})
