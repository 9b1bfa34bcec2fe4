"""An OpenAI-compatible server: where it is, how to be let in, and what it offers."""

import json
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from qual.errors import InputError, UnavailableError
from qual.user_files import decode, read_limited
from qual.words import printable
from rackwright.words import listing

KEY_VARIABLE = "RACKWRIGHT_API_KEY"
_EXAMPLE = "as in https://control.example.invalid:8443/v1"
_MOST_KEY_BYTES = 16_384
_MOST_MODELS_BYTES = 8 << 20
_LOOK_SECONDS = 15
# Under the 5 s of vLLM and llama.cpp, so that no request goes down a connection as the server closes it.
_IDLE_CONNECTION_SECONDS = 4


@dataclass(frozen=True)
class Endpoint:
    url: str  # ends in /v1. It holds no secret, so it may be shown and stored
    model: str
    key: str | None = field(default=None, repr=False)
    ca_file: Path | None = None  # with None, the system's authorities

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", _checked_url(self.url))
        if not self.model.strip():
            raise InputError("The model's name is empty. Give one that the server lists at /v1/models.")

    def client(self, *traces: aiohttp.TraceConfig) -> aiohttp.ClientSession:
        """With no limit on connections or time, and no proxy, .netrc or cookies."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=self._trust(), keepalive_timeout=_IDLE_CONNECTION_SECONDS, ttl_dns_cache=None
            ),
            # A server that compresses holds tokens back.
            headers={"Accept-Encoding": "identity"}
            | ({"Authorization": f"Bearer {self.key}"} if self.key else {}),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,
            trace_configs=list(traces),
        )

    def quote(self, words: object) -> str:
        """A server's words, made fit to show and store. Some repeat the key that they refuse."""
        text = str(words).replace(self.key, "(the key)") if self.key else str(words)
        return printable(" ".join(text.split())[:300])

    def _trust(self) -> ssl.SSLContext | bool:
        try:
            return ssl.create_default_context(cafile=self.ca_file) if self.ca_file else True
        except OSError as error:
            raise InputError(
                f"{self.ca_file}: {error.strerror}. Give the authority's certificate as PEM. "
                "The site's is .operator/ca.pem, beside the inventory."
            ) from None


@dataclass(frozen=True)
class Offer:
    """What /v1/models says. A server without that route gives an empty one."""

    models: tuple[str, ...] = ()
    context_tokens: int | None = None

    def doubt_about(self, model: str) -> str | None:
        """Only a doubt, since llama.cpp and some proxies answer to names that they do not list."""
        if not self.models or model in self.models:
            return None
        return f'The server lists no model "{printable(model)}". It has: {listing(self.models)}.'


def read_key(key_file: Path | None) -> str | None:
    """From the file, or else the environment. OPENAI_API_KEY is not read: it is for another server."""
    place = str(key_file or KEY_VARIABLE)
    if key_file is None:
        if not (key := os.environ.get(KEY_VARIABLE, "").strip()):
            return None
    else:
        cure = "Give a file that holds the API key alone."
        saved = read_limited(key_file, _MOST_KEY_BYTES, if_unreadable=cure, if_larger=cure)
        key = decode(saved, place, errors="replace").strip()
    if not 0 < len(key) < _MOST_KEY_BYTES // 4 or not all("!" <= each <= "~" for each in key):
        raise InputError(f"{place}: this is not an API key. It must hold the key alone, on one line.")
    return key


async def look(endpoint: Endpoint) -> Offer:
    """Find a wrong address, certificate or key before any load is sent."""
    url = f"{endpoint.url}/models"
    timeout = aiohttp.ClientTimeout(total=_LOOK_SECONDS)
    try:
        async with (
            endpoint.client() as client,
            client.get(url, allow_redirects=False, timeout=timeout) as answer,
        ):
            body = await read_start(answer, _MOST_MODELS_BYTES)
    except aiohttp.ClientConnectorCertificateError as error:
        raise InputError(
            f"{url}: its certificate is not trusted: {endpoint.quote(error.certificate_error)}. "
            "Give the authority that signed it. The site's is .operator/ca.pem, beside the inventory."
        ) from None
    except (aiohttp.ClientError, OSError) as error:
        cause = endpoint.quote(error) or f"no answer in {_LOOK_SECONDS} s"
        raise UnavailableError(
            f"{url}: {cause}. Check that the server runs, and the URL's port and its http or https."
        ) from None
    if answer.status == 401:
        cause = "refuses the key" if endpoint.key else "needs a key"
        raise InputError(f"{url}: the server {cause}. Give a valid one in a key file, or in {KEY_VARIABLE}.")
    if answer.status == 400 and (b"tls_required" in body or b"HTTPS" in body):
        raise InputError(f"{url}: the server speaks only TLS. Start the URL with https.")
    return _offer(body, endpoint) if answer.status == 200 else Offer()


async def read_start(answer: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    body = bytearray()
    while len(body) < most_bytes and (more := await answer.content.read(most_bytes - len(body))):
        body += more
    return bytes(body)


def _offer(body: bytes, endpoint: Endpoint) -> Offer:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        entries = {entry["id"]: entry for entry in json.loads(body)["data"]}
        entry = next(iter(entries.values())) if len(entries) == 1 else entries.get(endpoint.model, {})
        return Offer(tuple(map(endpoint.quote, entries)), _context_tokens(entry))
    return Offer()


def _context_tokens(entry: dict[str, Any]) -> int | None:
    """llama.cpp's n_ctx_train is the model's own limit: older servers, which lack n_ctx, may allow less."""
    meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
    offered = (entry.get("max_model_len"), meta.get("n_ctx"), meta.get("n_ctx_train"))
    return next((each for each in offered if type(each) is int and each > 0), None)


def _checked_url(text: str) -> str:
    """No message repeats the URL, which may hold a password."""
    try:
        url = URL(text.strip())
        usable = url.scheme in ("http", "https") and url.host and url.port and " " not in url.host
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"The URL needs http or https, a host and any port, {_EXAMPLE}.")
    if "@" in text or url.query_string or url.fragment:
        raise InputError(
            "The URL holds a name, a password or a query, which reports would show. "
            f"Leave it out, and give the key in a key file or in {KEY_VARIABLE}."
        )
    if not url.path.rstrip("/").endswith("/v1"):
        raise InputError(f"The URL must end in /v1, {_EXAMPLE}.")
    return str(url).rstrip("/")
