"""Prometheus's rules, from the short form in the files beside this one."""

import functools
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from ansible.module_utils.common.yaml import yaml_load

_IN_MAINTENANCE = 'unless on (node) node:state{state="maintenance"}'
# Some rules look back for hours, and would go on about a node that is retired.
_IS_WATCHED = 'and on (node) up{job="node"}'
# While the agent is away its last word holds, but never against a card that has taken the number since.
_DISABLED = """\
unless on (node, gpu) (
  max by (node, gpu) (rackwright_gpu_disabled)
  or max by (node, gpu) (last_over_time(rackwright_gpu_disabled[1h]))
) == 1"""
_GPU = "{{ $labels.node }} GPU {{ $labels.gpu }}{{ with $labels.bus_id }} ({{ . }}){{ end }} "

# For each file, how its summaries begin, and what its alerts never fire for.
_SUBJECTS: dict[str, tuple[str, list[str]]] = {
    "gpu": (_GPU, [_DISABLED, _IN_MAINTENANCE, _IS_WATCHED]),
    "node": ("{{ $labels.node }} ", [_IN_MAINTENANCE, _IS_WATCHED]),
    "power": ("", []),
    "serving": ("", []),
    "stack": ("", []),
}
# Few samples, so that a month of them is cheap to search after Prometheus itself was down.
_HOURLY = {"record": "gpu:faults:hourly", "expr": "gpu:faults:total > 0"}


def rule_groups() -> dict[str, Any]:
    """One group holds nearly all, since only within a group does a rule see what those before it gave."""
    records = [{"record": name, "expr": query} for name, query in _read("records").items()]
    return {
        "groups": [
            {"name": "rackwright", "rules": records + alerts()},
            {"name": "rackwright-hourly", "interval": "1h", "rules": [_HOURLY]},
        ]
    }


def alerts() -> list[dict[str, Any]]:
    return [_alert(name, entry, subject) for subject in _SUBJECTS for name, entry in _read(subject).items()]


def _alert(name: str, entry: Mapping[str, str], subject: str) -> dict[str, Any]:
    opening, exceptions = _SUBJECTS[subject]
    return {
        "alert": name,
        "expr": "\n".join([f"({entry['when'].strip()})", *exceptions]),
        **{key: entry[key] for key in ("for", "keep_firing_for") if key in entry},
        "labels": {"severity": entry["severity"]},
        "annotations": {"summary": opening + entry["summary"], "action": entry["action"]},
    }


@functools.cache
def _read(name: str) -> Any:
    return yaml_load((files(__name__) / f"{name}.yml").read_bytes())
