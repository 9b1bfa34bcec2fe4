"""The variables of the roles gateway and front. No complaint quotes a value, which may be a key."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyAddress,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from qual.errors import InputError
from qual.profile import Settings, WholeNumber
from rackwright.power.tls import server_name

# The gateway holds a plain hash, which protects only a key that is too long to guess.
MIN_KEY_LENGTH = 24

_Kind = TypeVar("_Kind", bound=Settings)


def _matching(pattern: str, complaint: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(complaint)
        return text

    return AfterValidator(check)


def _as_list(value: object) -> object:
    """`-e` gives text."""
    return [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value


def _as_client(entry: object) -> object:
    return entry if isinstance(entry, Mapping) else {"name": entry}


def _on_loopback(address: object) -> object:
    """An exporter that listens on every address is there too."""
    return re.sub(r"^(0\.0\.0\.0|localhost|\[::\]|):(?=\d+$)", "127.0.0.1:", str(address))


def usable_key(text: str) -> str:
    if not re.fullmatch(rf"[!-~]{{{MIN_KEY_LENGTH},512}}", key := text.strip()):
        raise ValueError(
            f"a key needs {MIN_KEY_LENGTH} to 512 ASCII characters, with no space. "
            "`openssl rand -hex 32` makes one"
        )
    return key


_Port = Annotated[WholeNumber, Field(ge=1, le=65535)]
_Addresses = Annotated[tuple[IPvAnyAddress, ...], BeforeValidator(_as_list), Field(min_length=1)]
_Name = Annotated[
    str, _matching(r"[A-Za-z0-9][\w.@-]{0,63}", "a name may hold only up to 64 letters, digits and _ . @ -")
]
_File = Annotated[
    str, _matching(r"(/[^$\x00-\x1f]+)?", "give a full path on the control host, with no $ in it")
]
_Exporter = Annotated[
    str,
    BeforeValidator(_on_loopback),
    _matching(r"([\d.]+|\[[\da-fA-F:]+\]):\d{1,5}", "give an IP address and a port, such as 127.0.0.1:9100"),
]


class Client(Settings):
    name: _Name
    key: SecretStr | None = None

    @field_validator("key", mode="before")
    @classmethod
    def _is_usable(cls, key: object) -> str:
        return usable_key(key if isinstance(key, str) else "")


class GatewaySettings(Settings):
    gateway_port: _Port
    gateway_listen_addresses: _Addresses
    gateway_url: str
    gateway_other_names: Annotated[
        tuple[Annotated[str, AfterValidator(server_name)], ...], BeforeValidator(_as_list)
    ] = ()
    gateway_clients: Annotated[
        tuple[Annotated[Client, BeforeValidator(_as_client)], ...], BeforeValidator(_as_list)
    ]
    gateway_replace_keys: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    gateway_certificate: _File = ""
    gateway_certificate_key: _File = ""

    @field_validator("gateway_url")
    @classmethod
    def _is_an_origin(cls, url: str) -> str:
        try:
            parts = urlsplit(url.strip().rstrip("/").removesuffix("/v1"))
            is_plain = not (parts.path or parts.query or parts.fragment or "@" in parts.netloc)
            if parts.scheme == "https" and is_plain and parts.port != 0 and server_name(parts.hostname or ""):
                return parts.geturl()
        except ValueError:
            pass
        raise ValueError("give https://HOST or https://HOST:PORT")

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if bool(self.gateway_certificate) != bool(self.gateway_certificate_key):
            raise ValueError("set both gateway_certificate and gateway_certificate_key, or neither")
        # Names are file names, which some systems compare without case.
        names = [client.name.lower() for client in self.gateway_clients]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"gateway_clients names {twice} twice. Keep one")
        generated = {client.name for client in self.gateway_clients if client.key is None}
        if not generated.issuperset(self.gateway_replace_keys):
            choices = ", ".join(sorted(generated)) or "there is none"
            raise ValueError(f"gateway_replace_keys takes clients whose keys are generated: {choices}")
        return self

    def server_names(self, control_names: Collection[str]) -> list[str]:
        """For the certificate. Loopback is for tunnels."""
        names = {server_name(urlsplit(self.gateway_url).hostname or ""), "localhost", "127.0.0.1"}
        for name in control_names:
            with suppress(ValueError):  # an inventory's name need not be a host's
                names.add(server_name(name))
        return sorted(names.union(self.gateway_other_names))


class FrontSettings(Settings):
    front_port: _Port
    front_listen_addresses: _Addresses
    front_exporters: dict[
        Annotated[str, _matching(r"\w+", "a name may hold only letters, digits and _")], _Exporter
    ]


def read_settings(kind: type[_Kind], values: Mapping[str, Any]) -> _Kind:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(
            "\n".join(_complaint(each["loc"], each["type"], each["msg"]) for each in error.errors())
        ) from None


def _complaint(location: tuple[int | str, ...], kind: str, message: str) -> str:
    message = message.removeprefix("Value error, ")
    if location[:1] == ("gateway_clients",) and kind != "value_error":
        # A misplaced key may stand where a field's name should.
        location, message = location[:2], "give a list whose entries are NAME or {name: NAME, key: KEY}"
    place = ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in location)
    return f"{place}: {message}." if place else f"{message}."
