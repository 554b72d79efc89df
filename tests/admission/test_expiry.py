"""A lapse never comes as a surprise."""

import pytest

from rewyn_policy.errors import ServiceError
from tests.admission.releases import DAY
from tests.admission.reviews import creating, digest, pod_spec, review, workload

IMAGE = f"registry.invalid/ai/bot@{digest(1)}"
POD = creating(IMAGE)


def warning(bench, request=POD):
    response = bench.ask(request)
    assert response["allowed"]
    return " ".join(response.get("warnings", ()))


def left(bench, name="expires_in_seconds"):
    return bench.metric(name, image=IMAGE)


def test_a_warning_and_a_metric_count_down_until_it_is_refused(bench):
    bench.attest(IMAGE, ends_in=10 * DAY)
    assert (warning(bench), left(bench)) == ("", 10 * DAY)
    bench.now += 4 * DAY
    assert left(bench) == 6 * DAY
    assert left(bench, "expiry_timestamp_seconds") == bench.now + 6 * DAY
    assert "expires in 6d, at " in warning(bench) and IMAGE in warning(bench)
    bench.now += 6 * DAY
    assert "it expired at" in bench.denial(POD)


def test_grace_admits_with_a_warning_for_as_long_as_it_says(bench):
    bench.trust(grace="3d")
    bench.attest(IMAGE, ends_in=-DAY)
    assert "has expired, and its grace period ends in 2d" in warning(bench)
    assert (left(bench), left(bench, "lapses_in_seconds")) == (-DAY, 2 * DAY)
    bench.now += 2 * DAY
    assert "it expired at" in bench.denial(POD)


def test_a_fresh_verdict_on_the_same_digest_renews(bench):
    bench.attest(IMAGE, ends_in=DAY)
    assert warning(bench)
    bench.now += 1
    bench.attest(IMAGE)
    bench.until(lambda: bench.loop.create_task(bench.asking(POD)) and left(bench) == 30 * DAY)
    assert warning(bench) == ""


def test_looking_for_a_renewal_never_costs_a_verdict_that_holds(bench):
    bench.attest(IMAGE, ends_in=DAY)
    assert warning(bench)
    bench.now += 2
    bench.shelf.error = ServiceError("down")
    assert warning(bench)
    bench.now += 2
    bench.shelf.open.clear()
    assert warning(bench)


@pytest.fixture
def counting(bench):
    bench.attest(IMAGE, ends_in=DAY)
    assert warning(bench)
    bench.counting = bench.loop.create_task(bench.gate.keep_counting(0.01))
    return bench


def test_the_countdown_sees_a_renewal_with_no_request(counting):
    counting.attest(IMAGE)
    counting.until(lambda: left(counting) == 30 * DAY)


def test_the_countdown_ends_at_a_revocation_and_is_dropped_a_week_later(counting):
    counting.trust(revoked=[IMAGE])
    counting.until(lambda: left(counting) == 0)
    counting.now += 8 * DAY
    counting.until(lambda: left(counting) is None)


def test_an_image_that_is_no_longer_guarded_has_no_countdown(counting):
    counting.trust(images=["other.invalid/*"])
    counting.until(lambda: left(counting) is None)


def test_a_new_replica_learns_of_running_images_from_an_update(bench):
    pod = workload(pod_spec(bench.attest(IMAGE, ends_in=DAY)))
    assert "expires in 1d" in warning(bench, review(pod, pod, dryRun=True))
    assert left(bench) == DAY
    bench.now += DAY
    assert "replacement Pods are refused" in warning(bench, review(pod, pod))


def test_a_dry_run_tells_of_a_running_image_that_would_be_refused(bench):
    pod = workload(pod_spec(bench.attest(IMAGE, ends_in=-DAY)))
    said = warning(bench, review(pod, pod, dryRun=True))
    assert said.startswith("a replacement Pod would be refused: ") and "it expired at" in said
