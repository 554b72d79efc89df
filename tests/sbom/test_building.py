"""ML-BOMs from results, model folders and manifests. Each must pass the strict validator."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from hypothesis import given

import rewyn_policy
from rewyn_policy.errors import EvidenceError
from rewyn_policy.files import digest_of
from tests.attestation.release import CHECK, POLICY, SIGN, VERIFY, Release, run
from tests.attestation.spoiling import spoilings

DATASET, PROMPT = digest_of(b"dataset"), digest_of(b"prompt")
MANIFEST = {
    "application": "qa-bot",
    "version": "2.0.0",
    "run_ids": ["run_1"],
    "models": [
        {"kind": "model", "name": "acme:small", "version": "unversioned", "fingerprint": None}
    ],
    "prompts": [{"kind": "prompt", "name": "system", "version": "3", "fingerprint": PROMPT}],
    "tools": [{"kind": "tool", "name": "search", "version": "1", "fingerprint": "abc"}],
}
EXISTING = {
    "bomFormat": "CycloneDX",
    "specVersion": "1.5",
    "version": 4,
    "metadata": {"timestamp": "2020-01-01T00:00:00Z", "tools": [{"name": "scanner"}]},
    "components": [
        {"type": "data", "name": "é ##[x]", "bom-ref": "d", "data": [{"type": "dataset"}]}
    ],
    "dependencies": [{"ref": "d"}],
    "compositions": [{"aggregate": "complete"}],
    "formulation": [{"bom-ref": "f"}],
}


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    release = Release(tmp_path)
    run = {"suite": "qa", "model": "acme:small", "dataset": DATASET, "prompts": {"system": PROMPT}}
    release.results("results.jsonl", right=19, judges={"correct": "acme:large"}, **run)
    release.write("model/README.md", "---\r\nlicense: apache-2.0\r\n---\r\n# A model\r\n")
    release.write("model/config.json", {"architectures": ["LlamaForCausalLM"]})
    release.write("manifest.json", MANIFEST)
    return release


def valid(text):
    from cyclonedx.validation.json import JsonStrictValidator

    bom = json.loads(text)
    assert (
        JsonStrictValidator(SchemaVersion.from_version(bom["specVersion"])).validate_str(text)
        is None
    )
    return bom


def by_name(bom):
    return {component["name"]: component for component in bom["components"]}


def scores(component):
    return {
        m["type"]: m for m in component["modelCard"]["quantitativeAnalysis"]["performanceMetrics"]
    }


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) >= len(part) and all(map(holds, whole, part))
    return whole == part


def test_results_give_the_model_its_scores_and_bands_and_the_rest(cli, release):
    found = by_name(valid(cli("sbom", "results.jsonl").out))
    assert {name: component["type"] for name, component in found.items()} == {
        "acme:small": "machine-learning-model",
        "acme:large": "machine-learning-model",
        "qa": "data",
        "system": "data",
    }
    assert found["qa"]["hashes"][0]["content"] == DATASET[7:]
    assert {"name": "rewyn-policy:role", "value": "judge"} in found["acme:large"]["properties"]
    correct = scores(found["acme:small"])["correct"]
    band = {end: float(value) for end, value in correct["confidenceInterval"].items()}
    assert correct["value"] == "0.95" and band["lowerBound"] < 0.95 < band["upperBound"]
    release.write("policy.yaml", POLICY.replace("mean >= 0.9", "lower > 0"))
    seen = rewyn_policy.check("results.jsonl", policy="policy.yaml").rules[0].values
    assert seen == {"metrics.correct.lower": band["lowerBound"]}


def test_a_model_folder_is_the_root_and_holds_each_suites_scores(cli, release):
    release.results("safety.jsonl", right=20)
    ran = cli("sbom", "quality=results.jsonl", "safety=safety.jsonl", "--subject", "model")
    root = valid(ran.out)["metadata"]["component"]
    assert root["licenses"] == [{"license": {"id": "Apache-2.0"}}]
    assert root["modelCard"]["modelParameters"] == {"modelArchitecture": "LlamaForCausalLM"}
    metrics = root["modelCard"]["quantitativeAnalysis"]["performanceMetrics"]
    found = {(m["slice"], m["value"]) for m in metrics if m["type"] == "correct"}
    assert found == {("quality", "0.95"), ("safety", "1")}


def test_a_manifest_and_results_name_each_thing_once(cli, release):
    bom = valid(cli("sbom", "results.jsonl", "--manifest", "manifest.json").out)
    assert bom["metadata"]["component"]["name"] == "qa-bot" and len(bom["components"]) == 5
    assert by_name(bom)["system"]["version"] == "3" and scores(by_name(bom)["acme:small"])


def test_the_sbom_and_the_attestation_point_to_each_other(cli, release):
    pointing = "--attestation", "v.sigstore.json"
    assert cli("sbom", "results.jsonl", "--subject", "model", *pointing, "-o", "bom.json").code == 0
    bom = valid(Path("bom.json").read_text())
    assert bom["externalReferences"] == [{"type": "attestation", "url": "v.sigstore.json"}]
    release.write(
        "policy.yaml", POLICY + """  - {id: l, require: 'sbom.licenses == ["Apache-2.0"]'}"""
    )
    assert cli(*CHECK, "--subject", "model", *SIGN[2:], "--sbom", "bom.json").code == 0
    assert cli("verify", "model", *VERIFY[2:], "--sbom", "bom.json").code == 0


def test_the_sbom_that_signing_makes_is_valid(release):
    release.sign("a b.sigstore.json", subject=["model.bin", "model"])
    assert "model" in by_name(valid(Path("a b.cdx.json").read_text()))


def test_enriching_syfts_sbom_loses_nothing(cli, release, program):
    release.write("app/requirements.txt", "click==8.1.7\nrich==13.7.0\n")
    run(program("syft"), "-q", "dir:app", "-o", "cyclonedx-json=syft.json")
    before = json.loads(Path("syft.json").read_text())
    enriching = "sbom", "results.jsonl", "--subject", "model", "--enrich", "syft.json"
    assert cli(*enriching, "-o", "syft.json").code == 0
    after = valid(Path("syft.json").read_text())
    assert holds(after, before | {"version": 2}) and {"click", "model"} < by_name(after).keys()
    assert valid(cli(*enriching).out) == after | {"version": 3}


def test_enriching_keeps_what_the_library_would_drop(cli, release):
    release.write("bom.json", EXISTING)
    ran = cli("sbom", "results.jsonl", "--enrich", "bom.json", "--manifest", "manifest.json")
    assert holds(valid(ran.out), EXISTING | {"version": 5}) and "##[" not in ran.out


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"specVersion": "1.4"}, "cannot hold models"),
        ({"signature": {}}, "is signed"),
        ({"metadata": {"component": {"name": "x", "type": "file", "version": PROMPT}}}, "another"),
    ],
)
def test_what_cannot_be_enriched(cli, release, change, said):
    release.write("bom.json", EXISTING | change)
    ran = cli("sbom", "--subject", "model", "--enrich", "bom.json")
    assert ran.code == 2 and said in ran.text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((), "nothing to describe"),
        (("results.jsonl", "-o", "results.jsonl"), "would replace an input"),
        (("--subject", "model", "-o", "model/bom.json"), "would change the subject"),
        (("--manifest", "model/config.json"), "is not a Rewyn behaviour manifest"),
    ],
)
def test_bad_requests(cli, release, arguments, said):
    ran = cli("sbom", *arguments)
    assert ran.code == 2 and said in ran.text


def test_any_manifest_gives_a_valid_sbom_or_an_error(release):
    @given(spoilings(MANIFEST))
    def build(manifest):
        with suppress(EvidenceError):
            valid(
                rewyn_policy.build_sbom(manifest=release.write("manifest.json", manifest)).decode()
            )

    build()


def test_any_sbom_is_enriched_whole_or_refused(release):
    @given(spoilings(EXISTING))
    def enrich(existing):
        with suppress(EvidenceError):
            data = rewyn_policy.build_sbom(
                subjects="model", enrich=release.write("b.json", existing)
            )
            kept = {k: v for k, v in existing.items() if v is not None and k != "version"}
            assert holds(json.loads(data), kept)

    enrich()
