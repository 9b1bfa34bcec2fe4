"""The site's addresses and secrets, from its inventory."""

import ipaddress
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from rackwright.shipping.records import SiteMarks

_SECRET = re.compile(r"_(token|password|pass|secret)$")
_SOURCE = re.compile(r"_(repository|repository_key|image|endpoint|url|receiver|options)$")
_HOST = re.compile(r"^(ansible_host|power_controller_address)$")
_URL = re.compile(r"://(?:(?:[^/@:\s]*:)?(?P<password>[^/@\s]*)@)?(?P<host>\[[^]]+]|[\w.-]+)")
_REGISTRY = re.compile(r"(?P<host>[\w-]+(?:\.[\w-]+)+)(?::\d+)?(?:/|$)")
# A password such as "ubuntu" would be found in every other file.
_SHORTEST_SECRET = 10


def site_marks(
    node: str,
    hostvars: Mapping[str, Mapping[str, Any]],
    more_addresses: Sequence[str],
    public_domains: Sequence[str],
) -> SiteMarks:
    """Of every host: the control host's token may have been copied to a node by hand."""
    marks, addresses = SiteMarks(public_domains=list(public_domains)), {*hostvars}
    secrets: dict[str, str] = {}
    for variables in hostvars.values():
        # By name first, since Ansible works a value out only when it is read.
        for name in variables:
            if _HOST.search(name):
                addresses.update(_texts(variables[name]))
            elif _SECRET.search(name):
                secrets |= dict.fromkeys(_texts(variables[name]), name)
            elif _SOURCE.search(name):
                for text in _texts(variables[name]):
                    urls = list(_URL.finditer(text))
                    secrets |= {unquote(url["password"]): name for url in urls if url["password"]}
                    addresses.update(
                        each["host"].strip("[]") for each in (*urls, _REGISTRY.match(text)) if each
                    )
    addresses -= {node, str(hostvars[node].get("ansible_host"))}
    own = {address for address in addresses if not (marks.is_public(address) or _is_loopback(address))}
    marks.addresses = sorted({address.lower() for address in (*own, *more_addresses) if address})
    marks.secrets = {secret: name for secret, name in secrets.items() if len(secret) >= _SHORTEST_SECRET}
    return marks


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, Mapping | Sequence):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback or ipaddress.ip_address(address).is_unspecified
    except ValueError:
        return address == "localhost"


def address_pattern(addresses: Sequence[str]) -> re.Pattern[str]:
    """Whole names and numbers, and names under them. A bare word such as `control` counts only in a URL."""
    forms = [
        rf"(?<![\w-]){re.escape(each)}"
        if re.search("[.:]", each)
        else rf"(?<=[/@])(?<![^/]/){re.escape(each)}"
        for each in addresses
    ]
    return re.compile(rf"(?:{'|'.join(forms) or '(?!)'})(?![a-z0-9-]|\.\w)", re.IGNORECASE)
