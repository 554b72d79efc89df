"""The real `serve` command on loopback."""

import ipaddress
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx2
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from prometheus_client.parser import text_string_to_metric_families

CONFINED = (sys.executable, Path(__file__).with_name("confined.py"))


def eventually(probe, seconds=60):
    give_up_at = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.05)
    return result


def plain_environment(home):
    """No proxy, and none of this machine's credentials."""
    return {"PATH": os.environ["PATH"], "HOME": str(home)}


def write_certificate(folder, days=1):
    """tls.crt and tls.key, self-signed for 127.0.0.1."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    serial = x509.random_serial_number()
    name = x509.Name.from_rfc4514_string(f"CN={serial:x}")
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    (folder / "tls.key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    (folder / "tls.crt").write_bytes(certificate.public_bytes(pem))
    return folder / "tls.crt"


def tls_client(certificate):
    context = ssl.create_default_context(cafile=certificate)
    return httpx2.Client(verify=context, trust_env=False, timeout=60)


def metric(text, name, **labels):
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    wanted = f"rewyn_policy_admission_{name}", labels
    return next(
        (sample.value for sample in samples if (sample.name, sample.labels) == wanted), None
    )


class Served:
    def __init__(self, process, logs, certificate):
        self.process, self._logs, self.client = process, logs, tls_client(certificate)
        self.url = eventually(self._address)[1]
        self.port = int(self.url.rpartition(":")[2])

    def _address(self):
        assert self.process.poll() is None, self.diagnostics
        return re.search(r"serving (\S+)/validate", self.diagnostics)

    @property
    def diagnostics(self):
        return (self._logs / "err").read_text()

    @property
    def audit(self):
        return [json.loads(line) for line in (self._logs / "out").read_text().splitlines()]

    def ask(self, review, query=""):
        return self.client.post(f"{self.url}/validate{query}", json=review).json()["response"]

    def metric(self, name, **labels):
        return metric(self.client.get(f"{self.url}/metrics").text, name, **labels)


@contextmanager
def serving(folder, *options, command=CONFINED):
    """With the folder's trust.yaml, and a certificate that is written there."""
    if not (certificate := folder / "tls.crt").exists():
        write_certificate(folder)
    logs = Path(tempfile.mkdtemp(dir=folder))
    arguments = ["serve", "--trust", "trust.yaml", "--port", "0", *options]
    arguments += ["--tls-cert", "tls.crt", "--tls-key", "tls.key"]
    with (logs / "out").open("w") as out, (logs / "err").open("w") as err:
        process = subprocess.Popen(
            [*command, *arguments],
            cwd=folder,
            env=plain_environment(folder),
            stdout=out,
            stderr=err,
        )
    try:
        served = Served(process, logs, certificate)
        with served.client:
            yield served
        process.terminate()
        assert process.wait(60) == 0, served.diagnostics
        assert "Traceback" not in served.diagnostics
    finally:
        process.kill()
        process.wait()
