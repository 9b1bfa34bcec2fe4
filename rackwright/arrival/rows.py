"""What each row asks for, in the inventory's own spelling, or what is wrong with it. No I/O."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.utils.addresses import parse_address

from qual.profile import NodeProfile
from rackwright.arrival.sheet import FEED_COLUMNS, Row
from rackwright.site.model import NODE_NAME_PATTERN, Node
from rackwright.site.problems import choices
from rackwright.spreadsheet import tidy
from rackwright.words import listing

_HOST_NAME = re.compile(r"(?!.{254})\w[\w-]*(\.\w[\w-]*)*\.?", re.ASCII)
_MAX_QUOTED_CHARACTERS = 60


@dataclass(frozen=True)
class Known:
    """The names that a row may use."""

    profiles: Mapping[str, NodeProfile]
    circuits: Collection[str]
    power_groups: Collection[str]
    subgroups: Collection[str]  # Ansible's groups below gpu_nodes


@dataclass
class Facts:
    """What a row or the inventory says of a node. None and empty mean that it says nothing."""

    address: str | None = None
    port: int | None = None
    profile: str | None = None
    group: str | None = None
    feeds: dict[str, str] = field(default_factory=dict)

    def over(self, inherited: "Facts") -> "Facts":
        return Facts(
            self.address or inherited.address,
            self.port or inherited.port,
            self.profile or inherited.profile,
            self.group or inherited.group,
            inherited.feeds | self.feeds,
        )

    def variables(self, inherited: "Facts") -> dict[str, Any]:
        """Those that a host's own line needs."""
        pairs = {
            "ansible_host": (self.address, inherited.address),
            "ansible_port": (self.port, inherited.port),
            "node_profile": (self.profile, inherited.profile),
            "power_group": (self.group, inherited.group),
            "power_feeds": (self.feeds, inherited.feeds),
        }
        return {name: own for name, (own, given) in pairs.items() if own and own != given}

    def differences(self, actual: "Facts") -> Iterator[str]:
        pairs = {
            "address": (self.address and self.address.lower(), actual.address and actual.address.lower()),
            "port": (self.port, actual.port or 22),
            "profile": (self.profile, actual.profile),
            "group": (self.group, actual.group),
            **{f"supply {label} on": (each, actual.feeds.get(label)) for label, each in self.feeds.items()},
        }
        for what, (wanted, found) in pairs.items():
            if wanted and wanted != found:
                yield f"{what} {found or 'none'}, not {wanted}"

    def node(self, profiles: Mapping[str, NodeProfile]) -> Node:
        name = self.profile or ""
        return Node(profile_name=name, profile=profiles[name], feeds=self.feeds, group=self.group)


def quoted(cell: str) -> str:
    shown = "".join(each if each.isprintable() else repr(each)[1:-1] for each in cell)
    return f'"{shown}"' if len(shown) <= _MAX_QUOTED_CHARACTERS else f'"{shown[:_MAX_QUOTED_CHARACTERS]}..."'


def spelling_in(names: Iterable[str], cell: str) -> str | None:
    """The name that the cell means, whatever its case. Of two that differ only so, it must match one."""
    alike = [name for name in names if tidy(name).casefold() == cell.casefold()]
    return alike[0] if len(alike) == 1 else next((name for name in alike if name == cell), None)


def name_complaint(name: str, ansible_groups: Collection[str]) -> str | None:
    if not name:
        return "it has no name. Fill that in, or remove the row."
    if not re.fullmatch(NODE_NAME_PATTERN, name):
        return f"the name {quoted(name)} is not a host's name. Use up to 253 letters, digits and _ . -"
    if name in ansible_groups:
        return f"the name {quoted(name)} is that of a group. Choose another."
    try:
        _, port = parse_address(name)
    except AnsibleError:
        return None
    if port is None:
        return None
    return f"Ansible would read the name {quoted(name)} as a host and a port. Put the port in the address."


def read_row(row: Row, inherited: Facts, known: Known) -> tuple[Facts, list[str]]:
    """What the row itself says, and its mistakes."""
    facts = Facts()
    complaints = [*_read_address(row, facts), *_read_group(row, facts, known)]
    cell = row.cells.get("profile") or inherited.profile
    profile = spelling_in(known.profiles, cell) if cell else None
    if profile is None:
        cause = f"profile {quoted(cell)} does not exist" if cell else "it has no profile, and inherits none"
        complaints.append(f"{cause}. {choices('Profiles', known.profiles, 'node_profiles')}")
    elif "profile" in row.cells or profile != inherited.profile:
        facts.profile = profile
    complaints += _read_feeds(row, facts, known, profile)
    return facts, complaints


def unread_wiring(row: Row, facts: Facts, known: Known) -> str | None:
    """Wiring under a title of the user's own must not lose to a proposal."""
    profile = known.profiles.get(facts.profile or "")
    if profile is None or profile.supplies.keys() <= facts.feeds.keys():
        return None
    circuits = {name.casefold() for name in known.circuits}
    for title, cell in row.unread:
        words = {cell.casefold(), *re.split(r"[\s,;/+&:=]+", cell.casefold())}
        if words & circuits:
            return (
                f"a feed is blank, and column {quoted(title)}, which is not read, names a circuit. If that "
                "is its wiring, give each supply a column: feed_a, feed_b. If not, remove the column."
            )
    return None


def _read_address(row: Row, facts: Facts) -> Iterator[str]:
    if not (cell := row.cells.get("address")):
        return
    with_port = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):(\d{1,5})", cell, re.ASCII)
    host, port = (with_port[1] or with_port[2], int(with_port[3])) if with_port else (cell.strip("[]"), None)
    if _is_address(host) and (port is None or 0 < port < 2**16):
        facts.address, facts.port = host, port
    else:
        yield (
            f"the address {quoted(cell)} is neither a host name nor an IP address. Write one, with no "
            "netmask or leading zeros, in a column formatted as text."
        )


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        # A spreadsheet may have made a number of an address, and SSH would accept that as another.
        return bool(_HOST_NAME.fullmatch(host)) and not re.fullmatch(r"[\d.]+", host)
    return bool(re.fullmatch(r"[\w.:%-]+", host))


def _read_group(row: Row, facts: Facts, known: Known) -> Iterator[str]:
    if cell := row.cells.get("group"):
        facts.group = spelling_in(known.power_groups, cell)
        if facts.group is None and spelling_in(known.subgroups, cell) is None:
            names = dict.fromkeys([*known.power_groups, *sorted(known.subgroups)])
            yield f"group {quoted(cell)} does not exist. {choices('Groups', names, 'power_groups')}"


def _read_feeds(row: Row, facts: Facts, known: Known, profile: str | None) -> Iterator[str]:
    supplies = _supply_by_column(known.profiles[profile]) if profile else {}
    for column in FEED_COLUMNS:
        if not (cell := row.cells.get(column)):
            continue
        if (circuit := spelling_in(known.circuits, cell)) is None:
            cure = choices("Circuits", known.circuits, "power_circuits")
            yield f"{column} is circuit {quoted(cell)}, which does not exist. {cure}"
        elif column in supplies:
            facts.feeds[supplies[column]] = circuit
        elif profile:
            yield f"profile {profile} has no supply for {column}. Fill in only {listing(supplies)}."


def _supply_by_column(profile: NodeProfile) -> dict[str, str]:
    """Supplies that are not named by letters count in the profile's order."""
    by_letter = {f"feed_{label.lower()}": label for label in profile.supplies}
    if by_letter.keys() <= set(FEED_COLUMNS):
        return by_letter
    return dict(zip(FEED_COLUMNS, profile.supplies, strict=False))
