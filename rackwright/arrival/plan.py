"""From a sheet and an inventory to the inventory's next text. It reads, and writes nothing.

Ansible reads the inventory three times: as it is; with the new names alone, which shows what each inherits;
and as it will be, for the site model to judge.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qual.errors import InputError
from qual.profile import builtin_profiles
from rackwright.arrival.hosts_file import Draft, HostsFiles, texts_of
from rackwright.arrival.rows import Facts, Known, name_complaint, read_row, spelling_in, unread_wiring
from rackwright.arrival.sheet import Mistake, Row, Sheet
from rackwright.arrival.wiring import propose_feeds
from rackwright.site.addresses import address_problems
from rackwright.site.inventory import (
    EmptyInventoryError,
    Inventory,
    checked_site,
    read_checked_inventory,
    read_inventory,
)
from rackwright.site.model import MAX_NODES, Site
from rackwright.site.places import short_path
from rackwright.site.retired import retired_among
from rackwright.site.sources import locate
from rackwright.site.variables import NODES_GROUP, read_variable, site_variables

_OUR_GROUPS = ("all", "ungrouped", "control", NODES_GROUP)


@dataclass(frozen=True)
class Plan:
    before: Site
    after: Site
    drafts: Sequence[Draft] = ()
    present: Sequence[str] = ()  # rows that the inventory has already
    retired: Sequence[str] = ()  # rows that are left out for that
    proposed_feeds: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def added(self) -> list[str]:
        return [name for name in self.after.nodes if name not in self.before.nodes]


def plan_import(sheet: Sheet, place: str, sources: Sequence[str]) -> Plan:
    """`place` names the sheet. Raises InputError with every mistake in it."""
    return _Import(sheet, place, sources).plan()


class _Import:
    def __init__(self, sheet: Sheet, place: str, sources: Sequence[str]) -> None:
        self._sheet, self._place, self._sources = sheet, place, sources
        self._mistakes = list(sheet.mistakes)
        try:
            self._inventory = read_checked_inventory(sources)
        except EmptyInventoryError:
            self._inventory = Inventory({}, {})
        self._listed = {str(name) for name in self._inventory.groups.get(NODES_GROUP, ())}
        self._before = self._site(self._inventory) if self._listed else Site()
        self._files = HostsFiles(sources)
        self._subgroups = self._files.subgroups()

    def plan(self) -> Plan:
        rows = self._rows_by_name()
        new = {name: row for name, row in rows.items() if name not in self._listed}
        if len(self._listed) + len(new) > MAX_NODES:
            raise InputError(f"{self._place}: that makes over {MAX_NODES} GPU nodes. Split the site.")
        bare = self._read(self._drafts(new, {})) if new else self._inventory
        if not rows:
            self._refuse_mistakes()
        shared = site_variables(bare.hostvars, next(iter([*self._before.nodes, *rows])))
        profiles = builtin_profiles() | shared.node_profiles
        known = Known(profiles, shared.power_circuits, shared.power_groups, self._subgroups)
        retired = retired_among({name: bare.hostvars[name] for name in rows})
        rows, new = ({name: row for name, row in each.items() if name not in retired} for each in (rows, new))
        inherited = {name: _facts(bare, name) for name in rows}
        stated = {name: self._stated(row, inherited[name], known) for name, row in rows.items()}
        for name in rows.keys() - new.keys():
            self._compare(rows[name], name, stated[name], bare, "the inventory has it already, with")
        wanted = {name: stated[name].over(inherited[name]) for name in new}
        for name, row in new.items():
            if complaint := unread_wiring(row, wanted[name], known):
                self._complain(row, complaint)
        self._find_twins(new, wanted, bare)
        self._refuse_mistakes()
        present = [name for name in rows if name not in new]
        if not new:
            return Plan(self._before, self._before, (), present, retired)

        unwired = {name: facts.node(known.profiles) for name, facts in wanted.items()}
        proposed = propose_feeds(Site(circuits=shared.power_circuits, nodes=self._before.nodes | unwired))
        for name, feeds in proposed.items():
            feeds_so_far = wanted[name].feeds | feeds
            labels = [*unwired[name].profile.supplies, *feeds_so_far]
            wanted[name].feeds = {label: feeds_so_far[label] for label in labels}
        drafts = self._drafts(new, {name: wanted[name].variables(inherited[name]) for name in new})
        return Plan(self._before, self._judged(drafts, new, wanted), drafts, present, retired, proposed)

    def _rows_by_name(self) -> dict[str, Row]:
        """By the inventory's spelling, for a node that it has. Without those whose name is wrong."""
        hosts = {str(name).lower(): str(name) for name in self._inventory.hostvars}
        hosts |= {name.lower(): name for name in self._listed}
        groups = {*_OUR_GROUPS, *self._inventory.groups, *self._subgroups}
        first_rows: dict[str, Row] = {}
        rows = {}
        for row in self._sheet.rows:
            name = hosts.get(row.name.lower(), row.name)
            first = first_rows.setdefault(name.lower(), row)
            if name not in self._listed and (complaint := name_complaint(name, groups)):
                self._mistakes.append(Mistake(row.line, complaint))
            elif first is not row:
                self._complain(row, f"line {first.line} has that name too. Remove or rename one.")
            elif name.lower() in hosts and name not in self._listed:
                cure = f"Rename the row, or list that host under {NODES_GROUP} yourself."
                self._complain(row, f"the inventory has a host of that name that is no GPU node. {cure}")
            else:
                rows[name] = row
        return rows

    def _subgroup(self, row: Row) -> str | None:
        return spelling_in(self._subgroups, row.cells.get("group", ""))

    def _drafts(self, rows: Mapping[str, Row], variables: Mapping[str, dict[str, Any]]) -> list[Draft]:
        by_group: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        for name, row in rows.items():
            by_group[self._subgroup(row) or NODES_GROUP][name] = variables.get(name, {})
        return self._files.drafts(by_group)

    def _read(self, drafts: Iterable[Draft]) -> Inventory:
        return read_inventory(self._sources, texts_of(drafts))

    def _site(self, inventory: Inventory) -> Site:
        return checked_site(locate(self._sources), inventory.groups, inventory.hostvars)[0]

    def _stated(self, row: Row, inherited: Facts, known: Known) -> Facts:
        facts, complaints = read_row(row, inherited, known)
        for complaint in complaints:
            self._complain(row, complaint)
        return facts

    def _compare(self, row: Row, name: str, facts: Facts, inventory: Inventory, cause: str) -> None:
        differences = list(facts.differences(_facts(inventory, name)))
        if not facts.group and (subgroup := self._subgroup(row)) and name not in inventory.groups[subgroup]:
            differences.append(f"no place in group {subgroup}")
        if differences:
            self._complain(row, f"{cause} {'; '.join(differences)}. Correct the row or the inventory.")

    def _find_twins(self, new: Mapping[str, Row], wanted: Mapping[str, Facts], bare: Inventory) -> None:
        hosts = {name: bare.hostvars[name] for name in self._before.nodes}
        for name, facts in wanted.items():
            variables = bare.hostvars[name]
            inherited = {
                key: read_variable(bare.hostvars, name, key)
                for key in variables
                if key.startswith("ansible_ssh_") and key.endswith("_args")
            }
            hosts[name] = inherited | {"ansible_host": facts.address, "ansible_port": facts.port}
        for problem in address_problems(hosts, list(hosts), None, None):
            cause = problem.message.partition(", which")[0]
            self._complain(new[problem.node or ""], f"{cause}. Correct the address, or remove the row.")

    def _judged(self, drafts: Sequence[Draft], new: Mapping[str, Row], wanted: Mapping[str, Facts]) -> Site:
        inventory = self._read(drafts)
        for name, row in new.items():
            self._compare(row, name, wanted[name], inventory, "its file in host_vars would give it")
        self._refuse_mistakes()
        try:
            after = self._site(inventory)
        except InputError as error:
            cause = f"{self._place}: with these nodes the inventory would not be valid."
            raise InputError(f"{cause}\n{error}\nNothing was written.") from None
        # Whatever the file's anchors did with the new lines, only the new nodes may differ.
        kept = {name: node for name, node in after.nodes.items() if name not in new}
        strays = set(inventory.hostvars) ^ {*self._inventory.hostvars, *new}
        if strays or kept != self._before.nodes or after.nodes.keys() != {*kept, *new}:
            raise InputError(
                f"{short_path(str(drafts[0].path))}: adding to it would change other hosts too, so nothing "
                f"was written. Write {NODES_GROUP} out with no anchor."
            )
        return after

    def _complain(self, row: Row, message: str) -> None:
        self._mistakes.append(Mistake(row.line, f"{row.name}: {message}"))

    def _refuse_mistakes(self) -> None:
        if self._mistakes:
            in_order = sorted(self._mistakes, key=lambda each: each.line)
            lines = [f"{self._place}:{each.line}: {each.message}" for each in in_order]
            raise InputError("\n".join([*lines, "Nothing was written."]))


def _facts(inventory: Inventory, name: str) -> Facts:
    def text(variable: str) -> str | None:
        value = read_variable(inventory.hostvars, name, variable)
        return None if value is None else str(value)

    feeds, port = read_variable(inventory.hostvars, name, "power_feeds"), text("ansible_port") or ""
    return Facts(
        address=text("ansible_host") or name,
        port=int(port) if port.isdecimal() else None,
        profile=text("node_profile"),
        group=text("power_group"),
        feeds={str(label): str(each) for label, each in feeds.items()} if isinstance(feeds, dict) else {},
    )
