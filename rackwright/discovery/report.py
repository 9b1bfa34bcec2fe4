"""A discovery as YAML to paste, as data, and as a sheet for `rackwright import`."""

import csv
import io
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from qual.words import printable
from rackwright.arrival.yaml_text import flow_entry
from rackwright.discovery.draft import NodeDraft
from rackwright.discovery.fleet import Discovery
from rackwright.site.variables import NODES_GROUP

_IN_A_SHEET = ("ansible_port", "node_profile", "power_group", "power_feeds")
_LINE_CHARACTERS = 110


def as_data(found: Discovery) -> dict[str, Any]:
    return {
        "format": 1,
        "node_profiles": {name: asdict(each) for name, each in found.profiles.drafted.items()},
        "nodes": {
            name: {
                "variables": draft.variables,
                "to_fill_in": draft.to_fill_in,
                "obstacles": draft.obstacles,
                "notes": draft.notes,
                "disks": [asdict(disk) for disk in draft.machine.disks],
                "board": draft.machine.host.board.model_dump(),
            }
            for name, draft in found.nodes.items()
        },
        "unread": found.unread,
        "refused": found.refused,
    }


def problems(found: Discovery) -> list[str]:
    causes = [*found.unread.items(), *found.refused.items()]
    causes += [(name, each) for name, draft in found.nodes.items() for each in draft.obstacles]
    return [printable(f"{name}: {cause}") for name, cause in causes]


def as_yaml(found: Discovery, beside_sheet: bool = False) -> str:
    """One document for each file that it goes into."""
    lines = list(_profile_lines(found)) if found.profiles.drafted else []
    if found.nodes:
        place = (
            "After the import, add these to each node's variables"
            if beside_sheet
            else "Add to the hosts file"
        )
        lines += ["---", f"# {place}.", f"{NODES_GROUP}:", "  hosts:"]
    for name, draft in found.nodes.items():
        left_out = _IN_A_SHEET if beside_sheet else ()
        lines += [line for remark in _remarks(draft, beside_sheet) for line in _comment(remark, "    ")]
        lines.append(
            "    " + flow_entry(name, {k: v for k, v in draft.variables.items() if k not in left_out})
        )
    return "".join(f"{line}\n" for line in lines)


def _profile_lines(found: Discovery) -> Iterator[str]:
    yield from ("---", "# Add to group_vars/all.yml, or to the node_profiles that it has.", "node_profiles:")
    for name, draft in found.profiles.drafted.items():
        yield f"  {name}:"
        for key, value in draft.fields.items():
            if key in draft.to_fill_in:
                yield from _comment(f"FILL IN: {draft.to_fill_in[key]}", "    ")
            if key == "supplies":
                yield "    supplies:"
                yield from (f"      {flow_entry(*supply)}" for supply in value.items())
            else:
                yield f"    {flow_entry(key, value)}"


def _remarks(draft: NodeDraft, beside_sheet: bool) -> Iterator[str]:
    if not draft.is_new:
        yield "This one is in the inventory. Keep its other variables."
    yield from (f"OBSTACLE: {each}" for each in draft.obstacles)
    for variable, text in draft.to_fill_in.items():
        if beside_sheet and variable == "power_feeds":
            text = "wiring cannot be read. Follow the cables, and fill in the sheet's feeds."
        yield f"FILL IN {variable}: {text}"
    yield from draft.notes
    for disk in draft.machine.disks:
        role = ", holds the system" if disk.holds_root else ""
        serial = f"serial {disk.serial}" if disk.serial else "no serial could be read"
        yield f"Disk {disk.name}: {disk.gb} GB, {disk.model or 'unknown model'}, {serial}{role}"


def _comment(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _LINE_CHARACTERS,
        initial_indent=f"{indent}# ",
        subsequent_indent=f"{indent}#   ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def as_csv(found: Discovery) -> str:
    """Of the nodes that the inventory lacks. Feeds stay blank, since a sheet cannot mark a guess."""
    nodes = {name: draft.variables for name, draft in found.nodes.items() if draft.is_new}
    supplies = {
        label.lower() for each in nodes.values() for label in found.profiles[each["node_profile"]].supplies
    }
    feeds = [f"feed_{label}" for label in sorted(supplies | {"a", "b"})]
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, ["name", "address", "profile", "group", *feeds], lineterminator="\n")
    writer.writeheader()
    for name, each in nodes.items():
        host = f"[{name}]" if ":" in name else name
        address = f"{host}:{each['ansible_port']}" if "ansible_port" in each else ""
        row = {
            "name": name,
            "address": address,
            "profile": each["node_profile"],
            "group": each.get("power_group"),
        }
        writer.writerow(row)
    return sheet.getvalue()
