"""The site's certificate authority. Only root's commands use its key; the running controller cannot."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
from cryptography.x509.oid import ExtendedKeyUsageOID

from qual.errors import InputError
from rackwright.files import read_if_present, write_atomically
from rackwright.power.certificates import (
    RENEW_BEFORE,
    Key,
    create_key,
    holder_of,
    is_good,
    is_issued_by,
    key_id,
    read_certificate,
    read_key,
    regroup_key,
    server_names_of,
    time_left,
    to_pem,
)
from rackwright.power.controller.certified import Certified
from rackwright.power.controller.retired import Retired
from rackwright.power.tls import CONTROLLER_NAME, FRONT_NAME, Credentials, Identity

CA_LIFETIME = timedelta(days=20 * 365)
CERTIFICATE_LIFETIME = timedelta(days=2 * 365)
# Well before a holder asks for its renewal.
SIGN_AHEAD = 2 * RENEW_BEFORE
REVOCATION_LIST = "revoked.crl"
# A new node's clock may not be in sync yet.
_BACKDATE = timedelta(days=1)
_MAX_COMMON_NAME_BYTES = 64


@dataclass(frozen=True)
class Authority:
    key: Key
    certificate: x509.Certificate

    def issue(
        self,
        public_key: EllipticCurvePublicKey,
        identity: Identity | None,
        server_names: Collection[str] = (),
    ) -> x509.Certificate:
        """A client's certificate, or with no identity the controller's. A node's also serves its front."""
        if identity is None or identity.role == "node":
            server_names = [FRONT_NAME if identity else CONTROLLER_NAME]
        names = [_server_name(name) for name in sorted(server_names)]
        purposes = [ExtendedKeyUsageOID.SERVER_AUTH] if names else []
        if identity:
            names.append(x509.UniformResourceIdentifier(identity.uri))
            purposes.append(ExtendedKeyUsageOID.CLIENT_AUTH)
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        return (
            _draft(" ".join(identity or ["controller"]), public_key, ca=False)
            .issuer_name(self.certificate.subject)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
            .add_extension(signer, critical=False)
            .sign(self.key, hashes.SHA256())
        )

    def revocation_list(self, serial_numbers: Collection[int]) -> x509.CertificateRevocationList:
        """It lasts as long as the CA: nginx refuses every certificate once its list has run out."""
        since = datetime.now(UTC) - _BACKDATE
        draft = x509.CertificateRevocationListBuilder(
            self.certificate.subject,
            since,
            self.certificate.not_valid_after_utc,
            revoked_certificates=[
                x509.RevokedCertificateBuilder(number, since).build() for number in sorted(serial_numbers)
            ],
        )
        return draft.sign(self.key, hashes.SHA256())


def initialize(folder: Path, group_id: int) -> tuple[bool, str]:
    """Make what is missing. Returns whether anything changed, and the CA's certificate."""
    changed = _keep_own_credentials(folder, group_id)
    return publish_revocations(folder) or changed, to_pem(load_authority(folder).certificate)


def _keep_own_credentials(folder: Path, group_id: int) -> bool:
    server = Credentials.in_folder(folder, "server")
    folder.mkdir(parents=True, exist_ok=True)
    changed = False
    if not server.ca.exists():
        _create_authority(folder)
        changed = True
    authority = load_authority(folder)
    ca_pem = to_pem(authority.certificate)
    key = read_key(server.key) or create_key(server.key, mode=0o640, group_id=group_id)
    if not is_good(read_if_present(server.certificate), key, ca_pem.encode()):
        write_atomically(server.certificate, to_pem(authority.issue(key.public_key(), None)))
        changed = True
    return regroup_key(server.key, group_id) or changed


def publish_revocations(folder: Path) -> bool:
    """Keep the list by which nginx knows what is revoked. Returns whether it changed."""
    authority, revoked = load_authority(folder), Certified(folder).revoked_serial_numbers()
    with suppress(ValueError):
        published = x509.load_pem_x509_crl(read_if_present(folder / REVOCATION_LIST))
        is_ours = published.is_signature_valid(authority.key.public_key())
        if is_ours and {each.serial_number for each in published} == revoked:
            return False
    write_atomically(folder / REVOCATION_LIST, to_pem(authority.revocation_list(revoked)))
    return True


def load_authority(folder: Path) -> Authority:
    key, certificate = read_key(folder / "ca.key"), read_certificate(read_if_present(folder / "ca.pem"))
    if key is None or certificate is None or certificate.public_key() != key.public_key():
        raise InputError(
            f"{folder}: the site CA (ca.key and ca.pem) is missing, damaged or mismatched. Restore both from "
            "a backup; or move both away and run site.yml on every node, which issues all certificates anew."
        )
    return Authority(key, certificate)


def requested_key(request_pem: bytes) -> EllipticCurvePublicKey | None:
    try:
        request = x509.load_pem_x509_csr(request_pem)
        public_key = request.public_key() if request.is_signature_valid else None
    except (ValueError, UnsupportedAlgorithm):
        return None
    return public_key if isinstance(public_key, EllipticCurvePublicKey) else None


def sign(folder: Path, request_pem: bytes, identity: Identity) -> str:
    public_key, certified = requested_key(request_pem), Certified(folder)
    if public_key is None:
        raise InputError(
            "standard input: not a signing request for an elliptic-curve key. "
            "Pass the `csr` that `rackwright-agent csr` prints."
        )
    if identity.role == "node":
        Retired(folder).refuse_any([identity.name])
    cure = "Delete the key where it is kept, and ask again with a new one."
    if key_id(public_key) in certified.revoked_keys():
        raise InputError(f"{identity.name}: the key of this request is revoked. {cure}")
    earlier = certified.newest(key_id(public_key))
    if earlier and (holder := holder_of(earlier)) and holder != identity:
        raise InputError(f"{identity.name}: the key of this request is that of {' '.join(holder)}. {cure}")
    certificate = load_authority(folder).issue(public_key, identity)
    certified.record(certificate)
    return to_pem(certificate)


def renew(folder: Path) -> list[str]:
    """Sign anew, for the same key and holder, what will soon expire. Returns the holders.

    It takes nothing from the network or from the controller, which only hands out the results.
    """
    authority, certified = load_authority(folder), Certified(folder)
    renewed = ["controller"] if _keep_own_credentials(folder, -1) else []
    publish_revocations(folder)
    revoked_keys = certified.revoked_keys()
    for certificate in certified.issued():
        public_key, holder = certificate.public_key(), holder_of(certificate)
        if (
            timedelta(0) < time_left(certificate) <= SIGN_AHEAD
            and holder
            and isinstance(public_key, EllipticCurvePublicKey)
            and key_id(public_key) not in revoked_keys
            and is_issued_by(certificate, authority.certificate)
        ):
            certified.record(authority.issue(public_key, holder, server_names_of(certificate)))
            renewed.append(" ".join(holder))
    return renewed


def _create_authority(folder: Path) -> None:
    # A key without a certificate is a creation that was cut short, or a deleted ca.pem. The same key
    # and name make the same CA, so certificates that are out there stay valid.
    key = read_key(folder / "ca.key") if (folder / "ca.key").exists() else create_key(folder / "ca.key")
    if key is not None:
        name = "Rackwright site CA"
        draft = _draft(name, key.public_key(), ca=True).issuer_name(_subject(name))
        write_atomically(folder / "ca.pem", to_pem(draft.sign(key, hashes.SHA256())))


def _server_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _subject(name: str) -> x509.Name:
    short = name.encode()[:_MAX_COMMON_NAME_BYTES].decode(errors="ignore")
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, short)])


def _draft(name: str, public_key: EllipticCurvePublicKey, *, ca: bool) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=not ca,
        key_cert_sign=ca,
        crl_sign=ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(_subject(name))
        .public_key(public_key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _BACKDATE)
        .not_valid_after(now + (CA_LIFETIME if ca else CERTIFICATE_LIFETIME))
        .add_extension(x509.BasicConstraints(ca=ca, path_length=0 if ca else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
    )
