"""A verified connection to a BMC through sushy, and its errors in our words."""

import hashlib
import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import sushy
from requests.adapters import HTTPAdapter
from sushy import exceptions
from sushy.auth import BasicAuth
from sushy.connector import Connector

from qual.errors import InputError, RackwrightError, UnavailableError
from rackwright.install.settings import NodeSettings
from rackwright.words import listing

USE_A_STICK = "set install_os_method to usb"
_CONNECT_SECONDS = 10
_LEAST_TIMEOUT_SECONDS = 30
# What an answer raises that is not JSON, or not of the standard's shape.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
_QUOTED_CHARACTERS = 300
# OpenSSL's and urllib3's words. Any other TLS error is a connection that a busy BMC broke.
_CERTIFICATE_REFUSED = ("CERTIFICATE_VERIFY_FAILED", "Fingerprints did not match")

# It logs what BMCs answer, which may repeat what was sent. Its errors reach the user through `explained`.
logging.getLogger("sushy").setLevel(logging.CRITICAL)


class _Pinned(HTTPAdapter):
    """Checks each connection's certificate before the password is sent over it."""

    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # or each connection loads every public CA
        context.check_hostname = False
        pinned: dict[str, Any] = {"assert_fingerprint": self._fingerprint, "ssl_context": context}
        super().init_poolmanager(*arguments, **options | pinned)


class _Connector(Connector):  # type: ignore[misc]
    def __init__(self, url: str, settings: NodeSettings) -> None:
        ca = Path(settings.bmc_ca).expanduser()
        if settings.bmc_ca and not ca.is_file():
            raise InputError(f"install_os_bmc_ca: {ca} is not a file. Name the CA's certificate.")
        super().__init__(
            url,
            verify=False if settings.bmc_fingerprint else str(ca) if settings.bmc_ca else True,
            server_side_retries=2,
            server_side_retries_delay=1,
            connect_timeout=_CONNECT_SECONDS,
            default_request_timeout=max(settings.bmc_timeout_seconds, _LEAST_TIMEOUT_SECONDS),
        )
        # The password goes through no proxy, and follows no link to plain HTTP.
        self._session.trust_env = False
        del self._session.adapters["http://"]
        if settings.bmc_fingerprint:
            self._session.mount("https://", _Pinned(settings.bmc_fingerprint))


def connect(settings: NodeSettings) -> tuple[Any, Any]:
    """sushy's connector, and the system that the BMC manages."""
    url = urlsplit(settings.bmc)
    connector = _Connector(f"https://{url.netloc}", settings)
    # BMCs have few sessions, and a killed run would keep one. As bytes, since requests would send Latin-1.
    login = BasicAuth(settings.bmc_user.encode(), settings.bmc_password.encode())
    root = sushy.Sushy(f"https://{url.netloc}", auth=login, connector=connector)
    paths = [url.path] if url.path else root.get_system_collection().members_identities
    if len(paths) != 1:
        raise InputError(
            f"The BMC has {len(paths)} systems. Add the node's path to install_os_bmc: {listing(paths)}."
        )
    return connector, root.get_system(paths[0])


@contextmanager
def explained(
    settings: NodeSettings, step: str, cure: str = f"Restart the BMC, or {USE_A_STICK}.", secret: str = ""
) -> Iterator[None]:
    """`step` completes "The BMC could not ..."."""
    try:
        yield
    except exceptions.AccessError:
        raise RackwrightError(
            f"The BMC does not let {settings.bmc_user} {step}. Check install_os_bmc_user and "
            "install_os_bmc_password, and that this user is an administrator."
        ) from None
    except exceptions.ConnectionError as error:
        raise _connection_error(settings, error) from None
    except (exceptions.SushyError, *_MALFORMED) as error:
        said = str(error)
        if isinstance(error, exceptions.HTTPError):
            said = f"HTTP {error.status_code}, {error.detail or error.code}"
        for hidden in filter(None, (settings.bmc_password, secret)):
            said = said.replace(hidden, "***")
        said = "".join(filter(str.isprintable, said[:_QUOTED_CHARACTERS])).rstrip(".")
        raise UnavailableError(f"The BMC could not {step} ({said}). {cure}") from None


def _connection_error(settings: NodeSettings, error: Exception) -> RackwrightError:
    url = urlsplit(settings.bmc)
    place = f"The BMC at {url.netloc}"
    try:
        pem = ssl.get_server_certificate((url.hostname or "", url.port or 443), timeout=_CONNECT_SECONDS)
    except OSError as cause:
        return UnavailableError(f"{place} does not answer over HTTPS ({cause}). Check install_os_bmc.")
    if not any(sign in str(error) for sign in _CERTIFICATE_REFUSED):
        return UnavailableError(f"{place} gave no answer to a request. Run again, or restart the BMC.")
    seen = hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).digest().hex(":").upper()
    cause_text = "is not the pinned one" if settings.bmc_fingerprint else "is not trusted"
    return RackwrightError(
        f"{place} shows a certificate that {cause_text}, and got no password. If you know it to be the "
        f'BMC\'s, set install_os_bmc_fingerprint: "{seen}"'
    )
