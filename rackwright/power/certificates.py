"""The holder's side of a certificate: its key, its request, and whether it is still good."""

import hashlib
import json
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

from qual.errors import InputError
from rackwright.files import read_if_present, write_atomically
from rackwright.power.client import Connection
from rackwright.power.tls import Credentials, Identity

RENEW_BEFORE = timedelta(days=30)

Key = ec.EllipticCurvePrivateKey


def create_key(path: Path, *, mode: int = 0o600, group_id: int = -1) -> Key:
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_atomically(path, pem.decode(), mode=mode, group_id=group_id)
    return key


def regroup_key(path: Path, group_id: int) -> bool:
    """Let that group read the key, unless it is -1. Returns whether anything changed."""
    if group_id in (-1, path.stat().st_gid):
        return False
    write_atomically(path, path.read_text(), mode=0o640, group_id=group_id)
    return True


def read_key(path: Path) -> Key | None:
    """None if it is missing or damaged."""
    try:
        key = serialization.load_pem_private_key(read_if_present(path), password=None)
    except (ValueError, TypeError):
        return None
    return key if isinstance(key, Key) else None


def read_certificate(pem: bytes) -> x509.Certificate | None:
    try:
        return x509.load_pem_x509_certificate(pem)
    except ValueError:
        return None


def to_pem(item: x509.Certificate | x509.CertificateSigningRequest | x509.CertificateRevocationList) -> str:
    return item.public_bytes(serialization.Encoding.PEM).decode()


def key_id(key: CertificatePublicKeyTypes) -> str:
    encoded = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(encoded).hexdigest()[:32]


def holder_of(certificate: x509.Certificate) -> Identity | None:
    uris = _names_of(certificate).get_values_for_type(x509.UniformResourceIdentifier)
    return Identity.from_uri(uris[0]) if uris else None


def server_names_of(certificate: x509.Certificate) -> set[str]:
    """The host names and IP addresses under which its holder may serve."""
    return {
        str(name.value) for name in _names_of(certificate) if isinstance(name, x509.DNSName | x509.IPAddress)
    }


def _names_of(certificate: x509.Certificate) -> x509.SubjectAlternativeName:
    try:
        return certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return x509.SubjectAlternativeName([])


def time_left(certificate: x509.Certificate) -> timedelta:
    return certificate.not_valid_after_utc - datetime.now(UTC)


def is_issued_by(certificate: x509.Certificate, ca: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(ca)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def is_good(certificate_pem: bytes, key: Key, ca_pem: bytes) -> bool:
    """Whether it is for this key, from this CA, and not due for renewal."""
    certificate, ca = read_certificate(certificate_pem), read_certificate(ca_pem)
    if certificate is None or ca is None or certificate.public_key() != key.public_key():
        return False
    return is_issued_by(certificate, ca) and time_left(certificate) > RENEW_BEFORE


def request_if_needed(
    own: Credentials, ca_pem: bytes, identity: Identity | None = None, revoked_keys: Collection[str] = ()
) -> str | None:
    """A signing request, or None while the certificate is good. Makes a key if none is fit for use."""
    key, held_pem = read_key(own.key), read_if_present(own.certificate)
    if key is None or key_id(key.public_key()) in revoked_keys or _is_anothers(key, held_pem, identity):
        key = create_key(own.key)
    return None if is_good(held_pem, key, ca_pem) else _request(key)


def renew_if_due(own: Credentials, connection: Connection) -> bool:
    """Fetch the next certificate for the same key. Returns whether it did."""
    key, ca_pem = read_key(own.key), read_if_present(own.ca)
    if key is None or is_good(read_if_present(own.certificate), key, ca_pem):
        return False
    answer = connection.ask_json("POST", "/v1/certificate", json.dumps({"csr": _request(key)}).encode())
    connection.close()  # it was opened with the old one
    store(own, answer["certificate"], ca_pem.decode())
    return True


def _is_anothers(key: Key, held_pem: bytes, identity: Identity | None) -> bool:
    """As on a renamed or cloned node. Revoking the other name would revoke the key."""
    held = read_certificate(held_pem)
    return bool(identity and held and held.public_key() == key.public_key() and holder_of(held) != identity)


def _request(key: Key) -> str:
    # The controller decides what the certificate says; it takes only the public key from here.
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Rackwright")])
    return to_pem(x509.CertificateSigningRequestBuilder().subject_name(subject).sign(key, hashes.SHA256()))


def store(own: Credentials, certificate: str, ca_certificate: str) -> None:
    key = read_key(own.key)
    if key is None or not is_good(certificate.encode(), key, ca_certificate.encode()):
        raise InputError(
            f"{own.certificate}: the new certificate does not belong to {own.key.name} and this CA, "
            "or is about to expire. Check both machines' clocks, and request another."
        )
    write_atomically(own.ca, ca_certificate)
    write_atomically(own.certificate, certificate)
