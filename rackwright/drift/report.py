"""The fleet's drift as text, as data, and as an exit code."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from qual.words import printable
from rackwright.drift.findings import NodeDrift, Result
from rackwright.words import listing

_EXIT_CODES: dict[Result, int] = {"drift": 1, "unmeasured": 3, "same": 0}  # the gravest first


def fleet_result(nodes: Mapping[str, NodeDrift]) -> Result:
    results = {node.result for node in nodes.values()}
    return next(result for result in _EXIT_CODES if result in results)


def exit_code(nodes: Mapping[str, NodeDrift]) -> int:
    return _EXIT_CODES[fleet_result(nodes)]


def as_data(nodes: Mapping[str, NodeDrift]) -> dict[str, Any]:
    return {
        "format": 1,
        "result": fleet_result(nodes),
        "nodes": {name: {"result": node.result, **asdict(node)} for name, node in nodes.items()},
    }


def as_text(nodes: Mapping[str, NodeDrift]) -> str:
    sections = [[name, *lines] for name, node in nodes.items() if (lines := list(_lines(node)))]
    closing = []
    if same := [name for name, node in nodes.items() if node.result == "same"]:
        closing.append(f"No drift: {listing(same)}.")
    counts = Counter(node.result for node in nodes.values())
    closing.append(
        f"{counts['same']} of {len(nodes)} nodes match the inventory"
        + (f", {counts['drift']} drifted" if counts["drift"] else "")
        + (f", {counts['unmeasured']} could not be measured" if counts["unmeasured"] else "")
        + "."
    )
    return "\n\n".join("\n".join(map(printable, lines)) for lines in [*sections, closing])


def _lines(node: NodeDrift) -> Iterator[str]:
    for each in node.differences:
        yield f"  {each.topic:<14} expected  {each.expected}"
        yield f"  {'':<14} found     {each.found}"
        yield f"  {'':<14} cure      {each.cure}"
    yield from (f"  {each.topic:<14} not read  {each.detail}" for each in node.unread)
    yield from (f"  {'note':<14} {note}" for note in node.notes)
