"""The server from which BMCs read their images, a range at a time."""

import asyncio
import base64
import logging
import os
import secrets
import socket
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from qual.errors import InputError, UnavailableError

_OWN_PORTS = {"https": 443, "http": 80}
# A BMC that drops a connection is no news, and a logged request would give the image's name away.
_SILENT = logging.Logger(__name__, logging.CRITICAL)


@dataclass
class Offer:
    """AMI's BMCs take no image without a login."""

    url: str
    path: Path
    user: str = "rackwright"
    password: str = field(default_factory=lambda: secrets.token_hex(8), repr=False)
    was_read: bool = False


def address_towards(url: str) -> str:
    """Ours, on the route to that host. Connecting a UDP socket sends nothing."""
    parts = urlsplit(url)
    try:
        family, kind, _, _, target = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(target)
            return str(probe.getsockname()[0])
    except OSError as error:
        raise UnavailableError(f"No route leads to {url} ({error}). Set install_os_media_address.") from None


class MediaServer:
    def __init__(self, protocol: str, address: str, port: int) -> None:
        self._protocol, self._address, self._port = protocol, address, port or _OWN_PORTS[protocol]
        host = f"[{address}]" if ":" in address else address
        self.url = f"{protocol}://{host}" + (f":{self._port}" if self._port != _OWN_PORTS[protocol] else "")
        self._offers: dict[str, Offer] = {}

    @contextmanager
    def running(self) -> Iterator["MediaServer"]:
        application = web.Application()
        application.router.add_get("/{name}", self._answer)
        runner = web.AppRunner(application, access_log=None, logger=_SILENT, shutdown_timeout=1)
        tls = _self_signed(self._address) if self._protocol == "https" else None
        with self._listener() as listener, asyncio.Runner(loop_factory=asyncio.new_event_loop) as events:
            loop = events.get_loop()
            loop.run_until_complete(runner.setup())
            loop.run_until_complete(web.SockSite(runner, listener, ssl_context=tls).start())
            thread = threading.Thread(target=loop.run_forever, daemon=True)
            thread.start()
            try:
                yield self
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                loop.run_until_complete(runner.cleanup())

    @contextmanager
    def offering(self, path: Path) -> Iterator[Offer]:
        self._offers[path.name] = Offer(f"{self.url}/{path.name}", path)
        try:
            yield self._offers[path.name]
        finally:
            del self._offers[path.name]

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        if not (offer := self._offers.get(request.match_info["name"])):
            raise web.HTTPNotFound
        expected = b"Basic " + base64.b64encode(f"{offer.user}:{offer.password}".encode())
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, expected):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": 'Basic realm="image"'})
        offer.was_read |= request.method == "GET"
        return web.FileResponse(offer.path)

    def _listener(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self._address else socket.AF_INET
        try:
            return socket.create_server((self._address, self._port), family=family)
        except OSError as error:
            cure = "Free the port, or set install_os_media_address to an address of this machine."
            if isinstance(error, PermissionError):
                cure = f"Allow it: sudo sysctl net.ipv4.ip_unprivileged_port_start={self._port}"
            raise InputError(
                f"Images cannot be served at {self.url} ({os.strerror(error.errno or 0)}). Another "
                f"install_os_media_port works too, but not with AMI's BMCs. {cure}"
            ) from None


def _self_signed(address: str) -> ssl.SSLContext:
    """AMI's BMCs take any certificate that names the address. Theirs are old TLS stacks, with any clock."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, address)])
    lifetime = datetime(1970, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *lifetime)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.write(certificate.public_bytes(pem))
        file.flush()
        context.load_cert_chain(file.name)
    return context
