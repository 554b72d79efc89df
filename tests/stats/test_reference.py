"""Vectors computed with SciPy and statsmodels."""

import json
from pathlib import Path

import pytest

from rewyn_policy.stats.band import estimate
from rewyn_policy.stats.confidence import Confidence
from rewyn_policy.stats.paired import compare
from rewyn_policy.stats.planning import Noise
from rewyn_policy.stats.reliability import pass_at, pass_hat
from rewyn_policy.stats.sample import Sample

REFERENCE = json.loads((Path(__file__).parents[1] / "data/statistics-reference.json").read_text())


def sample(runs):
    return Sample.of(trials for cases, trials in runs for _ in range(cases))


def interval(scores, clusters=None, bounded=True):
    found = estimate(sample(scores), (0, 1) if bounded else None, clusters=clusters)
    lower, upper = found.band
    size = {"n_eff": found.effective_size} if bounded else {}
    return {"mean": found.mean, "lower": lower, "upper": upper, **size}


def paired(baseline, candidate, margin, span=1, m=1, attempt=1, look=None, scope="suite", **more):
    before = sample(baseline)
    if more.pop("relative", False):
        margin *= abs(before.mean)
    negate = more.pop("lower_is_better", False)
    population = scope == "population"
    found = compare(before, sample(candidate), span and (0, span), population=population, **more)
    found = found.negated() if negate else found
    confidence = Confidence(tests=m, attempt=attempt, look=look and tuple(look))
    lower, upper = found.bounds(confidence)
    errors = {"se_block": found.block_error, "se_pass": found.pass_error}
    verdict = found.conclude(-margin, confidence)
    return {"delta": found.change, "lower": lower, "upper": upper, "verdict": verdict, **errors}


def plan(s2, n, k, margin):
    return {"detectable_drop": Noise(2 * s2 / (n * k), n * k).detectable_drop(margin, Confidence())}


def pass_hat_k(scores, ks):
    return {"values": [pass_hat(sample(scores), k) for k in ks]}


@pytest.mark.parametrize("vector", REFERENCE["cases"], ids=lambda vector: vector["id"])
def test_vector(vector):
    functions = {"interval": interval, "compare": paired, "plan": plan, "pass_hat_k": pass_hat_k}
    found = functions[vector["function"]](**vector["input"])
    for name, expected in vector["expected"].items():
        assert found[name] == pytest.approx(expected, abs=REFERENCE["tolerance"]), name


def test_pass_at_counts_the_draws_that_hold_a_pass():
    # Of the six pairs drawn from one pass and three failures, three hold the pass.
    assert pass_at(Sample.of([[1, 0, 0, 0], [0, 0]]), 2) == 0.25
