"""However a review is spoilt, the answer is a right one or a clear refusal."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.admission.reviews import KINDS, PLACES, creating, digest, pod_spec, review, workload

GOOD, BAD = (f"registry.invalid/ai/bot@{digest(number)}" for number in (1, 2))
WORDS = [*KINDS, *PLACES, "CREATE", "UPDATE", "DELETE", "Scale", "Binding", "apps", GOOD, BAD, ""]
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from([*WORDS, "\ud800"]) | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=3,
)


def slots(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from slots(value[key])


def runs_bad_image(value):
    """Whether any reader, however lenient about letter case, could find it in a Pod's spec."""
    return any(
        str(key).casefold() in map(str.casefold, PLACES)
        and any(
            str(name).casefold() in ("image", "reference") and entry[name] == BAD
            for entry, name in slots(holder[key])
        )
        for holder, key in slots(value)
    )


def admitted(bench, body):
    status, answer = bench.run(bench.post(body))
    assert status in (200, 400) and b"internal error" not in answer
    assert "\n" not in bench.audit[-1] and json.loads(bench.audit.pop())
    return status == 200 and json.loads(answer)["response"]["allowed"]


@settings(max_examples=400)
@given(st.sampled_from(list(KINDS)), st.sampled_from(PLACES), st.booleans(), st.data())
def test_a_spoilt_review_admits_no_unattested_image(bench, kind, place, update, data):
    old = workload(pod_spec("tools.invalid/old", place), kind) if update else None
    document = json.loads(json.dumps(review(workload(pod_spec(BAD, place), kind), old)))
    request = document["request"]
    for _ in range(data.draw(st.integers(1, 3))):
        holder, key = (found := list(slots(document)))[data.draw(st.integers(0, len(found) - 1))]
        match data.draw(st.sampled_from(["replace", "delete", "recase", "twin", "wrap"])):
            case "replace":
                holder[key] = data.draw(VALUES)
            case "wrap":
                holder[key] = [holder[key]]
            case "recase" if isinstance(key, str):
                holder[key.upper()] = holder.pop(key)
            case "twin" if isinstance(key, str):
                holder[key.upper()], holder[key] = holder[key], data.draw(VALUES)
            case _:
                del holder[key]
    if admitted(bench, json.dumps(document).encode()) and request["operation"] != "DELETE":
        assert not runs_bad_image(request["object"]) or runs_bad_image(request.get("oldObject"))


@settings(max_examples=300)
@given(st.data())
def test_spoilt_bytes_get_an_answer(bench, data):
    body = json.dumps(creating(BAD)).encode()
    start = data.draw(st.integers(0, len(body)))
    end = start + data.draw(st.integers(0, 8))
    spoilt = body[:start] + data.draw(st.binary(max_size=4)) + body[end:]
    assert not (admitted(bench, spoilt) and runs_bad_image(json.loads(spoilt)))
    assert not admitted(bench, body[: min(start, len(body) - 1)])


@pytest.mark.parametrize(
    "spec",
    [
        '"containers": [{"image": "BAD", "image": "GOOD"}]',
        '"containers": [{"image": "BAD", "im\\u0061ge": "GOOD"}]',
        '"containers": [{"image": "GOOD", "Image": "BAD"}]',
        '"containers": [{"image": "BAD"}], "containers": [{"image": "GOOD"}]',
        '"containers": [{"image": "GOOD"}], "initcontainers": [{"image": "BAD"}]',
        '"containers": [{"image": "GOOD"}], "initContainer\\u017f": [{"image": "BAD"}]',
        '"containers": [{"image": "GOOD"}], "volumes": [{"Image": {"reference": "BAD"}}]',
        '"containers": [{"image": "GOOD"}], "volumes": [{"image": "BAD"}]',
        '"containers": [{"image": "GOOD"}], "initContainers": {"image": "BAD"}',
        '"containers": [{"image": "GOOD"}], "x": ' + "[" * 100_000,
        '"containers": [{"image": "BAD", "image": "GOOD", "name": "' + "\\u0022" * 4 + '"}]',
        '"containers": []',
    ],
    ids=range(12),
)
def test_json_that_two_readers_could_read_differently_is_refused(bench, spec):
    def body(spec):
        text = json.dumps(review(workload("SPEC"))).replace('"SPEC"', f"{{{spec}}}")
        return text.replace("GOOD", GOOD).replace("BAD", BAD).encode()

    bench.attest(GOOD)
    assert admitted(bench, body('"containers": [{"image": "GOOD"}]'))
    assert not admitted(bench, body(spec))


def test_labels_may_differ_only_in_case(bench):
    pod = workload(pod_spec(bench.attest(GOOD)))
    pod["metadata"]["labels"] = {"app": "a", "App": "b", "Image": "c"}
    assert bench.denial(review(pod)) is None
