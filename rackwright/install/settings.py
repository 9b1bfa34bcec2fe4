"""The role's variables as types. Each field is a variable's name without `install_os_`."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address, ip_interface
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from rackwright.ssh_keys import unrestricted_key_lines

PREFIX = "install_os_"
HOSTNAME = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
MAC_ADDRESS = r"[0-9a-f]{2}(:[0-9a-f]{2}){5}"
_WEEK_SECONDS = 7 * 24 * 3600


def _exact_text(value: object) -> str:
    """YAML reads 0123 as 83 and 12:34:56 as 45296, so a number is never taken for what was typed."""
    if not isinstance(value, str):
        raise ValueError("is not text. Put it in quotes")
    return value


def _text(value: object) -> str:
    return _exact_text(value).strip()


def _split_at(separator: str) -> BeforeValidator:
    def split(value: object) -> object:
        if not isinstance(value, str):
            return value
        return [part for part in map(str.strip, re.split(separator, value)) if part and part[0] != "#"]

    return BeforeValidator(split)


def _if_set(parse: Callable[[str], str], cure: str) -> AfterValidator:
    def validate(text: str) -> str:
        try:
            return text and parse(text)
        except ValueError:
            raise ValueError(f"is not valid. {cure}") from None

    return AfterValidator(validate)


def _whole(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text, re.ASCII):
        raise ValueError
    return text


def _serial(text: str) -> str:
    # Cheap enclosures all report a row of zeros.
    if len(set(text)) == 1:
        raise ValueError
    return _whole(r"\w[\w #+.:=@/-]{3,199}", text)


def _sha256(text: str) -> str:
    """Also as openssl prints a fingerprint."""
    digits = text.lower().rpartition("=")[2].removeprefix("sha256")
    return _whole(r"[0-9a-f]{64}", re.sub(r"[:\s]", "", digits))


def _interface(text: str) -> str:
    as_mac = text.lower().replace("-", ":")
    return as_mac if re.fullmatch(MAC_ADDRESS, as_mac) else _whole(r"[a-z][\w.-]{0,14}", text)


def _address_with_prefix(text: str) -> str:
    return str(ip_interface(_whole(r".+/.+", text)))


def _bmc_url(text: str) -> str:
    with suppress(ValueError):
        text = f"[{text}]" if ip_address(text).version == 6 else text
    url = urlsplit(text if "://" in text else f"https://{text}")
    host = _whole(r"[\w.:-]+", url.hostname or "")
    if url.scheme != "https" or "@" in url.netloc:
        raise ValueError
    path = url.path.rstrip("/").removesuffix("/redfish/v1")
    _whole(r"(/redfish/v1/Systems/[^/\s]+)?", path)
    return f"https://{f'[{host}]' if ':' in host else host}:{url.port or 443}{path}"


def _iso_source(text: str) -> str:
    url = urlsplit(text)
    if "://" in text and (url.scheme not in ("http", "https") or "@" in url.netloc):
        raise ValueError
    return text


def _public_keys(value: object) -> list[str]:
    text = "\n".join(map(_exact_text, value if isinstance(value, list | tuple) else [value]))
    try:
        return unrestricted_key_lines(text)
    except ValueError as error:
        raise ValueError(f"is not valid: {error}") from None


Text = Annotated[str, BeforeValidator(_text)]
Seconds = Annotated[int, Field(ge=1, le=_WEEK_SECONDS)]
IpAddress = Annotated[Text, _if_set(lambda text: str(ip_address(text)), "Write an IP address")]
Sha256 = Annotated[Text, _if_set(_sha256, "Write a SHA-256 sum: 64 hexadecimal digits")]
Serial = Annotated[
    Text,
    _if_set(_serial, "Write one disk's whole serial number, with no wildcard: `lsblk -do +SERIAL` shows it"),
]
BmcUrl = Annotated[
    Text, _if_set(_bmc_url, "Write HOST or HOST:PORT, with no login in it. The BMC must speak HTTPS")
]
StaticAddress = Annotated[
    Text, _if_set(_address_with_prefix, "Write ADDRESS/PREFIX, with a prefix such as 24")
]


class _Variables(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Consent(_Variables):
    """What must be said anew for each run."""

    nodes: Annotated[tuple[Text, ...], _split_at(r"[,\s]")]
    no_controller: bool
    power_off: bool


class RunSettings(_Variables):
    """The same for every node of a run."""

    iso: Annotated[
        Text, Field(min_length=1), _if_set(_iso_source, "Give a file, or a URL with no login in it")
    ]
    iso_sha256: Annotated[Sha256, Field(min_length=1)]
    image_dir: Text
    media_address: IpAddress
    media_protocol: Literal["https", "http"]
    media_port: int = Field(ge=0, le=65535)
    at_once: int = Field(ge=1, le=100)


class NodeSettings(_Variables):
    disk_serial: Serial
    method: Literal["redfish", "usb"]
    hostname: Annotated[
        Text, _if_set(lambda text: _whole(HOSTNAME, text.lower()), "Use up to 63 letters, digits and hyphens")
    ]
    ssh_keys: Annotated[tuple[str, ...], BeforeValidator(_public_keys)]
    password_hash: Annotated[
        Text, _if_set(lambda text: _whole(r"\$\w+\$[\w./$=]{20,}", text), "Make it with `openssl passwd -6`")
    ] = Field(repr=False)
    address: StaticAddress
    interface: Annotated[Text, _if_set(_interface, "Write the port's MAC address, or a name such as eno1")]
    gateway: IpAddress
    nameservers: Annotated[tuple[Annotated[IpAddress, Field(min_length=1)], ...], _split_at(r"[,\s]")]
    image_valid_days: int = Field(ge=1, le=3650)
    bmc: BmcUrl
    bmc_user: Text
    bmc_password: Annotated[str, BeforeValidator(_exact_text)] = Field(repr=False)
    bmc_fingerprint: Sha256
    bmc_ca: Text
    bmc_timeout_seconds: Seconds
    media_settle_seconds: int = Field(ge=0, le=3600)
    timeout_seconds: Seconds
    boot_timeout_seconds: Seconds

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.disk_serial:
            raise ValueError(f"{PREFIX}disk_serial is not set. Give the serial number of the disk to erase")
        for name in ("bmc", "bmc_user", "bmc_password"):
            if self.method == "redfish" and not getattr(self, name):
                raise ValueError(f"{PREFIX}{name} is not set. Set it, or set {PREFIX}method to usb")
        return self

    @model_validator(mode="after")
    def _has_a_usable_network(self) -> Self:
        if self.address and not self.interface:
            raise ValueError(f"{PREFIX}address needs {PREFIX}interface. Give the port's MAC address")
        if not (self.address and self.gateway):
            return self
        gateway = ip_address(self.gateway)
        if gateway not in ip_interface(self.address).network and not gateway.is_link_local:
            raise ValueError(
                f"{PREFIX}gateway is outside the network of {PREFIX}address. Correct one of them"
            )
        return self
