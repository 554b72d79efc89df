"""Policy files: their diagnostics, their digests and their layers."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewyn_policy import GateError, check, load_policy, load_results
from tests.release import rows, write_policy, write_results

HEAD = "schema: rewyn-policy/v1\nname: support\nversion: 1.10\n"
POLICY = (
    HEAD + "rules:\n  - id: right\n    tag: no\n    require: |\n      pass_rate\n      >= 0.9\n"
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, encoding="utf-8"):
    Path("p.yaml").write_bytes(text.encode(encoding))
    return load_policy("p.yaml")


def refusal(text):
    with pytest.raises(GateError) as raised:
        load(text)
    return str(raised.value)


def test_text_is_taken_as_typed():
    policy = load(POLICY)
    assert (policy.version, policy.layers[0].rules[0].tag) == ("1.10", "no")


def test_an_unknown_key_gets_its_line_a_caret_and_the_nearest_name():
    assert refusal(HEAD + "rules:\n  - id: é\n    requires: errors == 0\n") == (
        'p.yaml:6: unknown key "requires"\n  requires: errors == 0\n'
        '  ^^^^^^^^ did you mean "require"?'
    )


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("rules:\n- {id: a, require: x, require: y}", 'p.yaml:5: repeated key "require"'),
        ("rules:\n- {id: a, require: x}\n- {id: a, require: y}", "first used on line 5"),
        ("rules:\n- {id: a}", "checks nothing"),
        ("rules:\n- {id: a, require: x, each: y}", 'both "require" and "each"'),
        ("rules:\n- {id: a, max_drop: 0.1}", "names no metric"),
        ("rules:\n- {id: a, require: x, inconclusive: warn}", "means nothing"),
        ("rules:\n- {id: a, metric: m, max_drop: -1}", "a margin is zero or more"),
        ("rules:\n- {id: a, metric: m, at_least: .nan}", "at_least: should be a"),
        ("rules:\n- {id: a, metric: m, at_least: nan}", "finite"),
        ("rules:\n- {id: a, require: x, tag: }", '"tag" has no value'),
        ("rules:\n- id: a\n  each: !case.passed == true", "put the whole value in quotes"),
        ("rules:\n- {id: a, require: x, enforce_from: 01/02/2030}", "year first"),
        ("rules:\n- {id: a, require: x, waivable: 1M}", "not a duration"),
        ("rules:\n- {id: a, rego: gone.rego}", "cannot read gone.rego"),
        ("rules:\n- {id: evidence, require: x}", "reserved"),
        ("rules: []\n---\nrules: []", "a second document"),
        ("rules:\n\t- id: a", "invalid YAML"),
        ("evidence: {max_error_rate: 5}", "less than 1"),
        ("extends: [builtin:nothing]", 'no builtin policy "nothing"'),
        ("extends: [p.yaml]", "in a cycle: p.yaml -> p.yaml"),
        ("x: " + "[" * 100, "nested deeper than the limit"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "aliases expand past",
        ),
        ("a: &a [*a]", "no anchor"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_named(rest, said):
    assert said in refusal(HEAD + rest)


def test_the_digest_is_fixed_for_good():
    """Attestations carry it, so the recipe may never change."""
    assert (
        load(POLICY).digest
        == "sha256:336d7ff02a5be8af2ba19419b89cbd0976c613a535fdbc5f0fec004c5ca0e57c"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_digest_ignores_how_the_file_was_saved(encoding):
    assert load(POLICY).digest == load("# why\r\n" + POLICY.replace("\n", "\r\n"), encoding).digest


def test_the_digest_covers_rego_and_parents_but_not_the_folder():
    Path("a").mkdir()
    Path("a/m.rego").write_text("package main\n")
    write_policy("a/org.yaml", {"rego": "m.rego"})
    digest = load_policy(write_policy("a/team.yaml", "true", extends=["org.yaml"])).digest
    shutil.copytree("a", "b")
    Path("b/m.rego").write_bytes(b"package main\r\n")
    assert load_policy("b/team.yaml").digest == digest
    Path("b/m.rego").write_text("package main\nx := 1\n")
    assert load_policy("b/team.yaml").digest != digest


def test_a_pinned_parent_may_not_change():
    digest = load_policy(write_policy("org.yaml", "errors == 0")).digest
    write_policy("team.yaml", extends=[{"path": "org.yaml", "digest": digest}])
    assert [layer.name for layer in load_policy("team.yaml").layers] == ["org", "team"]
    write_policy("org.yaml", "errors >= 0")
    with pytest.raises(GateError, match="not the pinned one"):
        load_policy("team.yaml")


def test_a_shared_ancestor_is_one_layer():
    write_policy("org.yaml", "true")
    parents = [write_policy(f"{name}.yaml", extends=["org.yaml"]) for name in "ab"]
    assert len(load_policy(write_policy("team.yaml", extends=parents)).layers) == 4


def test_a_child_maps_only_what_its_parent_expects():
    results = write_results("new.jsonl", rows())
    write_policy("team.yaml", extends=[{"path": "org.yaml", "metrics": {"accuracy": "correct"}}])
    write_policy("org.yaml", "metrics.accuracy.mean == 1")
    with pytest.raises(GateError, match="cannot be mapped"):
        load_policy("team.yaml")
    write_policy("org.yaml", "metrics.accuracy.mean == 1", expects={"accuracy": "Right answers."})
    verdict = check(results, policy="team.yaml")
    assert verdict.passed and verdict.policy.layers[0].digest == load_policy("org.yaml").digest
    write_policy("team.yaml", extends=[{"path": "org.yaml", "metrics": {"accuracy": "toxicity"}}])
    assert load_policy("team.yaml").digest != verdict.policy.digest


def test_a_mapping_cannot_hide_the_metric_that_the_parent_means():
    write_policy("org.yaml", "metrics.toxicity.mean == 1", expects={"toxicity": "Harm."})
    write_policy("team.yaml", extends=[{"path": "org.yaml", "metrics": {"toxicity": "correct"}}])
    verdict = check(write_results("new.jsonl", rows()), policy="team.yaml")
    assert verdict.outcome == "error" and "cannot stand for it" in verdict.rules[0].message
    terms = {"evidence": {"metrics": {"harm": {"from": "toxicity"}}}, "expects": {"harm": "Harm."}}
    write_policy("org.yaml", "metrics.harm.mean == 1", **terms)
    write_policy("team.yaml", extends=[{"path": "org.yaml", "metrics": {"harm": "correct"}}])
    assert check("new.jsonl", policy="team.yaml").outcome == "error"


YAML = st.sampled_from(
    [
        *"[]{}:,&*!|>-#'\"\n\t\0é%@?",
        ": ",
        "- ",
        "\n  ",
        "<<: ",
        "null",
        "1e99",
        "id",
        "rules",
        "extends: ",
        "evidence: ",
        "metrics",
        "*a",
        "&a ",
        "---\n",
        "\\ud800",
    ]
)
CEL = st.sampled_from(
    [
        *"()[]{}.,/*-+!?:%<'\"\\\né\0",
        "cases",
        "pass_rate",
        "metrics",
        ".correct",
        ".mean",
        "baseline.",
        "case.",
        "scores",
        "tags",
        "id",
        "context",
        "sbom",
        "model",
        "cost",
        " 0",
        "1",
        "1e999",
        ".5",
        " == ",
        " && ",
        " in ",
        "size(",
        ".all(x,",
        "x",
        "true",
        "null",
        "r'",
        "0x",
    ]
)


@settings(max_examples=500)
@given(st.integers(0, len(POLICY)), st.integers(0, 9), st.lists(YAML, max_size=6))
def test_any_edit_loads_or_is_refused_clearly(start, cut, pieces):
    try:
        assert load(POLICY[:start] + "".join(pieces) + POLICY[start + cut :]).layers[0].rules
    except GateError as error:
        assert "p.yaml" in str(error)


@settings(max_examples=1000)
@given(st.lists(CEL, min_size=1, max_size=8).map("".join).filter(str.strip))
def test_any_expression_gets_an_outcome(expression):
    results, baseline = (load_results(write_results(name, rows(2))) for name in ("a", "b"))
    policy = write_policy("p.yaml", expression, {"each": expression})
    verdict = check(results, policy=policy, baseline=baseline)
    assert len(verdict.rules) == 2 and all(rule.message for rule in verdict.rules)


def test_another_kind_of_file_is_called_that():
    assert "this is not a rewyn-policy/v1 file" in refusal('{"results": null, "version": 3}')
    with pytest.raises(GateError, match="did you mean builtin:rag"):
        load_policy("rag")
