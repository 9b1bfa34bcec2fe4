"""The answer, for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rackwright.site.summary import watts_text
from rackwright.words import columns, listing


def draw(answered: Mapping[str, Any]) -> str:
    nodes = [("Node", "Wants", "Share", "Limit", "Because")]
    for name, node in answered["nodes"].items():
        figures = [watts_text(node[key]) for key in ("wanted_watts", "safe_limits_watts", "limits_watts")]
        first, *others = _reasons(node["reasons"])
        nodes.append((name, figures[0], figures[1], figures[2], first))
        nodes += [("", "", "", "", each) for each in others]
    loads = [
        (f"{kind} {name}", f"{load['load_watts']:.0f} of {load['limit_watts']:.0f} W")
        for kind in ("circuit", "group")
        for name, load in answered[f"{kind}s"].items()
        if load["limit_watts"] is not None
    ]
    sections = [
        ["Where the limit of each GPU would settle:", *columns(nodes, right={1, 2, 3})],
        ["At the wall, with every GPU at that limit:", *columns(loads, right={1})] if loads else [],
        [f"Note: {note}" for note in answered["notes"]],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _reasons(by_gpu: Sequence[str]) -> list[str]:
    if len(set(by_gpu)) == 1:
        return [by_gpu[0]]
    return [
        f"GPU {listing(number for number, own in enumerate(by_gpu) if own == reason)}: {reason}"
        for reason in dict.fromkeys(by_gpu)
    ]
