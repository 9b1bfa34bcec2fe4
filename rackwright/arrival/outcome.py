"""What `rackwright import` reports, as data and as text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qual.words import counted
from rackwright.arrival.plan import Plan
from rackwright.site.places import short_path
from rackwright.site.summary import summarize, watts_text
from rackwright.words import columns, listing


def outcome(plan: Plan, ignored_columns: Sequence[str], written: bool) -> dict[str, Any]:
    before, after = summarize(plan.before), summarize(plan.after)
    return {
        "format": 1,
        "written": written,
        "files": [short_path(str(draft.path)) for draft in plan.drafts],
        "diff": "\n".join(draft.diff() for draft in plan.drafts),
        "added": plan.added,
        "already_present": list(plan.present),
        "proposed_feeds": plan.proposed_feeds,
        "nodes": {
            name: {
                "feeds": node["feeds"],
                "safe_limits_watts_before": before["nodes"].get(name, {}).get("safe_limits_watts"),
                "safe_limits_watts": node["safe_limits_watts"],
                "reason": node["reason"],
            }
            for name, node in after["nodes"].items()
        },
        "circuits": after["circuits"],
        "ignored_columns": list(ignored_columns),
        "warnings": list(_warnings(plan)),
    }


def _warnings(plan: Plan) -> Iterator[str]:
    nodes = plan.after.nodes
    if plan.retired:
        yield f"left out, since retired.txt lists them: {listing(plan.retired)}."
    if plan.after.groups and (alone := [name for name in plan.added if nodes[name].group is None]):
        yield f"no group's budget counts {listing(alone, most=3)}. Set power_group if one should."
    in_full = {name.lower().partition(".")[0]: name for name in nodes if "." in name}
    for name in nodes:
        if (twin := in_full.get(name.lower())) and not {name, twin} <= plan.before.nodes.keys():
            yield f"{name} and {twin} are counted as two machines. If they are one, remove the new line."


def describe(result: Mapping[str, Any]) -> str:
    sections = [
        [result["diff"]] if result["diff"] else [],
        list(_wiring_lines(result["proposed_feeds"])),
        list(_share_lines(result["nodes"])) if result["added"] else [],
        [f"Warning: {warning}" for warning in result["warnings"]],
        list(_closing_lines(result)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _wiring_lines(proposed: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    if proposed:
        yield "This wiring is a proposal. Cable the supplies exactly so, or correct the inventory, before you"
        yield "run site.yml: the limits protect the breakers only if the inventory matches the cables."
        yield from columns(
            [
                (name, ", ".join(f"supply {label} to {circuit}" for label, circuit in feeds.items()))
                for name, feeds in proposed.items()
            ],
            set(),
        )


def _share_lines(nodes: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    alike = defaultdict(list)
    for name, node in nodes.items():
        before, after = node["safe_limits_watts_before"], node["safe_limits_watts"]
        if before == after:
            alike[f"stays {watts_text(after)}", ""].append(name)
        else:
            change = f"{watts_text(before) if before else 'new'} -> {watts_text(after)}"
            alike[change, node["reason"]].append(name)
    yield "Safe share of each GPU:"
    yield from columns(
        [(change, listing(names, most=2), reason) for (change, reason), names in alike.items()], {0}
    )


def _closing_lines(result: Mapping[str, Any]) -> Iterator[str]:
    if result["ignored_columns"]:
        yield f"Columns that were not read: {listing(map(repr, result['ignored_columns']))}."
    if present := result["already_present"]:
        yield f"Already in the inventory: {listing(present, most=3)}."
    count, files = len(result["added"]), listing(result["files"])
    nodes = counted(count, "node")
    if result["written"]:
        yield f"Added {nodes} to {files}. Next: ansible-playbook site.yml"
    else:
        yield f"Would add {nodes} to {files}. Nothing was written." if count else "Nothing to add."
