"""A certificate authority and a transparency log that speak Fulcio's and Rekor v1's protocols.

It believes any token. Its certificates, timestamps and proofs are real, so both cosign and
sigstore-python check them in full.
"""

import base64
import hashlib
import json
import struct
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    PublicFormat,
    load_pem_public_key,
)

from tests.attestation.servers import serving

IDENTITY = "https://ci.example.com/acme/bot/release.yml@refs/heads/main"
ISSUER = "https://issuer.example.com"
_SINCE = {"start": "2020-01-01T00:00:00Z"}


def token(identity=IDENTITY, issuer=ISSUER, lasts=600):
    now = int(time.time())
    claims = {
        "iss": issuer,
        "sub": identity,
        "aud": "sigstore",
        "iat": now - 60,
        "exp": now + lasts,
    }
    parts = _canonical({"alg": "ES256", "typ": "JWT"}), _canonical(claims), b"signature"
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def _b64(data):
    return base64.b64encode(data).decode()


def _sha256(data):
    return hashlib.sha256(data).digest()


def _canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _prefixed(data, width=2):
    return len(data).to_bytes(width) + data


def _der(tag, data):
    assert len(data) < 256
    return bytes([tag]) + (b"\x81" if len(data) > 127 else b"") + _prefixed(data, 1)


def _extension(oid, value):
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(oid), value)


def _usage(*allowed):
    names = "digital_signature content_commitment key_encipherment data_encipherment"
    names += " key_agreement key_cert_sign crl_sign encipher_only decipher_only"
    return x509.KeyUsage(**{name: name in allowed for name in names.split()})


class _Key:
    def __init__(self):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.public = self.private.public_key()
        self.der = self.public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.id = _sha256(self.der)

    def sign(self, data):
        return self.private.sign(data, ec.ECDSA(hashes.SHA256()))

    def as_log(self, url):
        key = {"rawBytes": _b64(self.der), "keyDetails": "PKIX_ECDSA_P256_SHA_256"}
        return {
            "baseUrl": url,
            "hashAlgorithm": "SHA2_256",
            "publicKey": key | {"validFor": _SINCE},
            "logId": {"keyId": _b64(self.id)},
        }


class Sigstore:
    def __init__(self):
        self.authority, self.certificate_log, self.log = _Key(), _Key(), _Key()
        self.name = x509.Name.from_rfc4514_string("CN=stand-in,O=tests")
        self.root = (
            self._certificate(self.name, self.authority.public, timedelta(days=1))
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(_usage("key_cert_sign", "crl_sign"), critical=True)
            .sign(self.authority.private, hashes.SHA256())
        )

    @contextmanager
    def serve(self):
        with serving(self._answer) as host:
            self.url = f"http://{host}"
            yield self

    @property
    def trusted_root(self):
        chain = {"certificates": [{"rawBytes": _b64(self.root.public_bytes(Encoding.DER))}]}
        subject = {"organization": "tests", "commonName": "stand-in"}
        return {
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [
                {"subject": subject, "uri": self.url, "certChain": chain, "validFor": _SINCE}
            ],
            "tlogs": [self.log.as_log(self.url)],
            "ctlogs": [self.certificate_log.as_log(self.url)],
        }

    @property
    def signing_config(self):
        service = {"url": self.url, "majorApiVersion": 1, "validFor": _SINCE, "operator": "tests"}
        return {
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            "caUrls": [service],
            "oidcUrls": [service],
            "rekorTlogUrls": [service],
            "rekorTlogConfig": {"selector": "ANY"},
            "tsaConfig": {"selector": "ANY"},
        }

    @property
    def trust_config(self):
        return {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": self.trusted_root,
            "signingConfig": self.signing_config,
        }

    def _answer(self, method, path, headers, body):
        kind = {"Content-Type": "application/json"}
        if path.endswith("/signingCert"):
            bearer = headers["Authorization"].split()[1]
            claims = json.loads(base64.urlsafe_b64decode(bearer.split(".")[1] + "=="))
            if claims["sub"] == "unwelcome":
                return 400, kind, _canonical({"message": f"bad token {bearer}"})
            chain = [self._issue(json.loads(body), claims), self.root]
            pems = [certificate.public_bytes(Encoding.PEM).decode() for certificate in chain]
            issued = {"signedCertificateEmbeddedSct": {"chain": {"certificates": pems}}}
            return 200, kind, _canonical(issued)
        uuid, entry = self._record(json.loads(body)["spec"]["proposedContent"])
        return 201, kind | {"ETag": uuid}, _canonical({uuid: entry})

    def _certificate(self, subject, key, life):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self.name,
            subject,
            key,
            x509.random_serial_number(),
            now - timedelta(minutes=1),
            now + life,
        )
        return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key), False)

    def _issue(self, request, claims):
        if csr := request.get("certificateSigningRequest"):
            key = x509.load_pem_x509_csr(base64.b64decode(csr)).public_key()
        else:
            key = load_pem_public_key(request["publicKeyRequest"]["publicKey"]["content"].encode())
        issuer = claims["iss"].encode()
        builder = self._certificate(x509.Name([]), key, timedelta(minutes=10))
        for extension, critical in (
            (x509.SubjectAlternativeName([x509.UniformResourceIdentifier(claims["sub"])]), True),
            (_usage("digital_signature"), True),
            (x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(self.authority.public), False),
            (_extension("1.3.6.1.4.1.57264.1.1", issuer), False),
            (_extension("1.3.6.1.4.1.57264.1.8", _der(0x0C, issuer)), False),
        ):
            builder = builder.add_extension(extension, critical)
        # RFC 6962, section 3.2: the log signs the certificate as it is without this timestamp.
        before = builder.sign(self.authority.private, hashes.SHA256()).tbs_certificate_bytes
        moment = struct.pack(">Q", int(time.time() * 1000))
        signed = b"\0\0" + moment + b"\0\1" + self.authority.id + _prefixed(before, 3) + b"\0\0"
        stamp = b"\0" + self.certificate_log.id + moment + b"\0\0\4\3"
        stamp += _prefixed(self.certificate_log.sign(signed))
        stamps = _extension("1.3.6.1.4.1.11129.2.4.2", _der(0x04, _prefixed(_prefixed(stamp))))
        return builder.add_extension(stamps, False).sign(self.authority.private, hashes.SHA256())

    def _record(self, proposed):
        envelope = json.loads(proposed["envelope"])

        def digest(data):
            return {"algorithm": "sha256", "value": _sha256(data).hex()}

        signature = envelope["signatures"][0]["sig"]
        spec = {
            "envelopeHash": digest(proposed["envelope"].encode()),
            "payloadHash": digest(base64.b64decode(envelope["payload"])),
            "signatures": [{"signature": signature, "verifier": proposed["verifiers"][0]}],
        }
        body = _canonical({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})
        # Each entry is the second leaf of a tree of its own: cosign would leave out an index of 0.
        first, leaf = _sha256(b"\0first"), _sha256(b"\0" + body)
        root = _sha256(b"\1" + first + leaf)
        note = f"stand-in - 1\n2\n{_b64(root)}\n"
        checkpoint = f"{note}\n— stand-in {_b64(self.log.id[:4] + self.log.sign(note.encode()))}\n"
        entry = {"body": _b64(body), "integratedTime": int(time.time())}
        entry |= {"logID": self.log.id.hex(), "logIndex": 1}
        proof = {"logIndex": 1, "treeSize": 2, "hashes": [first.hex()], "rootHash": root.hex()}
        entry["verification"] = {
            "signedEntryTimestamp": _b64(self.log.sign(_canonical(entry))),
            "inclusionProof": proof | {"checkpoint": checkpoint},
        }
        return leaf.hex(), entry
