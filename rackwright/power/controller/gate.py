"""Who may be connected to the mutual-TLS port: certificates that still hold, and a fair part for each."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

from cryptography import x509

from qual.errors import InputError
from rackwright.files import read_if_present
from rackwright.power.certificates import holder_of, key_id
from rackwright.power.controller.certified import Certified
from rackwright.power.tls import Credentials, Identity

log = logging.getLogger(__name__)

MESSAGES_PER_SECOND = 20
BURST_MESSAGES = 100
_CONNECTION_COST = 10
_BYTES_PER_MESSAGE = 8192
_MAX_NODE_CONNECTIONS = 4
_MAX_OTHER_CONNECTIONS = 64
_SECONDS_TO_HEAR_WHY = 5


def cut(transport: asyncio.Transport) -> None:
    # Some versions of asyncio fail to abort a TLS transport that is closed.
    if not transport.is_closing():
        transport.abort()


class Allowance:
    """A token bucket, counted in messages."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._at_seconds = clock, clock()
        self._left: float = BURST_MESSAGES

    def spend(self, cost: float) -> bool:
        before_seconds, self._at_seconds = self._at_seconds, self._clock()
        earned = (self._at_seconds - before_seconds) * MESSAGES_PER_SECOND
        self._left = min(self._left + earned, BURST_MESSAGES)
        if cost > self._left:
            return False
        self._left -= cost
        return True

    def spend_on(self, message_length: int) -> bool:
        return self.spend(1 + message_length // _BYTES_PER_MESSAGE)

    def expect_answer(self) -> None:
        self._left += 1


@dataclass(frozen=True)
class Caller:
    identity: Identity
    key: str
    expires_at: float  # Unix time
    allowance: Allowance


@dataclass
class _Holder:
    allowance: Allowance = field(default_factory=Allowance)
    transports: list[asyncio.Transport] = field(default_factory=list)


class Gate:
    """It keeps at most one entry for each key that the CA has signed, so callers cannot grow it."""

    def __init__(self, config_dir: Path) -> None:
        self.certified = Certified(config_dir)
        self._own = Credentials.in_folder(config_dir, "server")
        self._own_pem = read_if_present(self._own.certificate)
        self.context = self._own.context(server=True)
        self.context.num_tickets = 0  # every connection shows its certificate
        self._revoked_keys = self.certified.revoked_keys()
        self._holders: dict[str, _Holder] = {}
        self._callers: WeakKeyDictionary[asyncio.BaseTransport, Caller] = WeakKeyDictionary()

    def guarding(self, new_protocol: Callable[[], asyncio.Protocol]) -> Callable[[], asyncio.Protocol]:
        return lambda: _Threshold(self, new_protocol)

    def let_in(self, transport: asyncio.Transport) -> bool:
        """After the handshake, which has verified the certificate. A revoked one is told so by `refusal`."""
        encoded = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        certificate = x509.load_der_x509_certificate(encoded)
        if (identity := holder_of(certificate)) is None:
            return False
        key, is_node = key_id(certificate.public_key()), identity.role == "node"
        holder = self._holders.setdefault(key, _Holder())
        if is_node and not holder.allowance.spend(_CONNECTION_COST):
            return False
        expires_at = certificate.not_valid_after_utc.timestamp()
        caller = self._callers[transport] = Caller(identity, key, expires_at, holder.allowance)
        if self.refusal(caller):
            asyncio.get_running_loop().call_later(_SECONDS_TO_HEAR_WHY, cut, transport)
            return True
        holder.transports = [each for each in holder.transports if not each.is_closing()] + [transport]
        if len(holder.transports) > (_MAX_NODE_CONNECTIONS if is_node else _MAX_OTHER_CONNECTIONS):
            cut(holder.transports.pop(0))
        return True

    def caller(self, transport: asyncio.BaseTransport | None) -> Caller | None:
        return self._callers.get(transport) if transport else None

    def refusal(self, caller: Caller) -> str | None:
        if caller.key in self._revoked_keys:
            return "its certificate is revoked"
        return "its certificate has expired" if time.time() > caller.expires_at else None

    def recheck(self) -> None:
        """Follow the files, and cut the connections whose certificates no longer hold."""
        self._revoked_keys = self.certified.revoked_keys()
        for holder in self._holders.values():
            holder.transports = [each for each in holder.transports if not each.is_closing()]
            for transport in holder.transports:
                if self.refusal(self._callers[transport]):
                    cut(transport)
        self._reload_own_certificate()

    def _reload_own_certificate(self) -> None:
        before, self._own_pem = self._own_pem, read_if_present(self._own.certificate)
        if self._own_pem == before:
            return
        try:
            self._own.context(server=True)  # a failed load would spoil the live context
        except InputError as error:
            log.error("%s The certificate from before stays in use.", error)
        else:
            self.context.load_cert_chain(self._own.certificate, self._own.key)
            log.info("loaded the renewed %s", self._own.certificate)


class _Threshold(asyncio.Protocol):
    """Stands before HTTP, so that a connection counts even if it never sends a request."""

    def __init__(self, gate: Gate, new_protocol: Callable[[], asyncio.Protocol]) -> None:
        self._gate, self._new_protocol = gate, new_protocol

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if not self._gate.let_in(transport):
            cut(transport)
            return
        protocol = self._new_protocol()
        transport.set_protocol(protocol)
        protocol.connection_made(transport)
