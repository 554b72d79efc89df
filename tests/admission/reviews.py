"""AdmissionReviews as the API server sends them."""

KINDS = {
    "Pod": "",
    "ReplicationController": "",
    "Deployment": "apps",
    "StatefulSet": "apps",
    "DaemonSet": "apps",
    "ReplicaSet": "apps",
    "Job": "batch",
    "CronJob": "batch",
}
PLACES = ("containers", "initContainers", "ephemeralContainers", "volumes")
UNGUARDED = "tools.invalid/shell:1"


def digest(number):
    return f"sha256:{number:064x}"


def pod_spec(image, place="containers"):
    """The image in one place, beside one that is not guarded."""
    spec = {"containers": [{"name": "sidecar", "image": UNGUARDED}]}
    entry = {"name": "main", "image": {"reference": image} if place == "volumes" else image}
    return spec | {place: [*spec.get(place, ()), entry]}


def workload(spec, kind="Pod", name="bot"):
    if kind != "Pod":
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": spec}
        if KINDS[kind] == "batch":
            spec = {"template": template | {"spec": spec | {"restartPolicy": "Never"}}}
        else:
            selector = {"matchLabels": labels} if KINDS[kind] else labels
            spec = {"selector": selector, "template": template}
    if kind == "CronJob":
        spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}}
    version = f"{KINDS[kind]}/v1".lstrip("/")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def review(new, old=None, **request):
    group, _, version = new["apiVersion"].rpartition("/")
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "705ab4f5-6393-11e8-b7cc-42010a800002",
            "kind": {"group": group, "version": version, "kind": new["kind"]},
            "namespace": "default",
            "operation": "UPDATE" if old else "CREATE",
            "userInfo": {"username": "deployer"},
            "object": new,
            "oldObject": old,
            **request,
        },
    }


def creating(image, place="containers", kind="Pod"):
    return review(workload(pod_spec(image, place), kind))
