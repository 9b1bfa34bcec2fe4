"""Mutual TLS 1.3 within one site, and who a certificate says its holder is."""

import ipaddress
import re
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from qual.errors import InputError

# Clients verify this name instead of an address, so any address or tunnel reaches the controller.
CONTROLLER_NAME = "controller.rackwright.invalid"
# The same for the nodes' fronts. They share one name, since nginx verifies one for all servers of a group.
FRONT_NAME = "front.rackwright.invalid"
_URI_PREFIX = "rackwright://"


def server_name(text: str) -> str:
    """A host name or an IP address, as a certificate holds it. Raises ValueError if it is neither."""
    try:
        return str(ipaddress.ip_address(text.partition("%")[0]))
    except ValueError:
        name = text.removesuffix(".").encode("idna").decode().lower()
    if not re.fullmatch(r"\w[\w.-]{0,252}", name):
        raise ValueError(f"{text!r} is neither a host name nor an IP address")
    return name


class Identity(NamedTuple):
    role: str  # node, operator, monitor or gateway
    name: str

    @property
    def uri(self) -> str:
        return f"{_URI_PREFIX}{self.role}/{quote(self.name, safe='')}"

    @classmethod
    def from_uri(cls, uri: str) -> "Identity | None":
        role, _, name = uri.removeprefix(_URI_PREFIX).partition("/")
        return cls(role, unquote(name)) if uri.startswith(_URI_PREFIX) else None


class Credentials(NamedTuple):
    ca: Path
    key: Path
    certificate: Path

    @classmethod
    def in_folder(cls, folder: Path, holder: str) -> "Credentials":
        return cls(folder / "ca.pem", folder / f"{holder}.key", folder / f"{holder}.pem")

    def context(self, *, server: bool = False) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        # The keys are on this curve. A system's policy may prefer a larger one, at over twice the cost.
        context.set_ecdh_curve("prime256v1")
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        try:
            context.load_verify_locations(self.ca)
            context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            if not self.ca.parent.exists():
                raise InputError(
                    f"{self.ca.parent}: no certificates yet. `ansible-playbook site.yml` issues them."
                ) from None
            raise InputError(
                f"{self.ca.parent}: cannot load {self.ca.name}, {self.certificate.name} and "
                f"{self.key.name} ({error.strerror}). `ansible-playbook site.yml` issues them."
            ) from None
        return context
