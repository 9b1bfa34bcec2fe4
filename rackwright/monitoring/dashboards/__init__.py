"""Grafana's dashboards, from the short form in the files beside this one."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from string import ascii_uppercase
from typing import Any

from ansible.module_utils.common.yaml import yaml_load

NAMES = ("fleet", "node", "power", "serving")
DATASOURCE = {"type": "prometheus", "uid": "rackwright"}

_GRID_COLUMNS = 24
# For each `show`, Grafana's type of panel, its width and its height.
_SHAPES = {
    "stat": ("stat", 4, 4),
    "yes_no": ("stat", 4, 4),
    "table": ("table", _GRID_COLUMNS, 7),
    "lines": ("timeseries", 12, 8),
}
_ON_LOAD_AND_TIME_CHANGE = 2
_Entry = Mapping[str, Any]


def dashboard(name: str) -> dict[str, Any]:
    source = yaml_load((files(__name__) / f"{name}.yml").read_bytes())
    return {
        "uid": f"rackwright-{name}",
        "title": source["title"],
        "tags": ["rackwright"],
        "schemaVersion": 41,
        "editable": False,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "annotations": {"list": []},
        "links": [_link_to_the_others()],
        "templating": {"list": [_variable(source["variable"])] if "variable" in source else []},
        "panels": list(_panels(source["panels"])),
    }


def _link_to_the_others() -> dict[str, Any]:
    unused = {"title": "", "icon": "", "tooltip": "", "asDropdown": False, "targetBlank": False}
    return {"type": "dashboards", "tags": ["rackwright"], "keepTime": True, "includeVars": False, **unused}


def _variable(entry: _Entry) -> dict[str, Any]:
    many = entry.get("many", False)
    return {
        "type": "query",
        "name": entry["label"],
        "datasource": DATASOURCE,
        "query": f"label_values({entry['of']}, {entry['label']})",
        "refresh": _ON_LOAD_AND_TIME_CHANGE,
        "sort": 1,
        "multi": many,
        "includeAll": many,
    }


def _panels(entries: Sequence[_Entry]) -> Iterator[dict[str, Any]]:
    """Panels fill a row from the left. One that is too wide for it, or of another height, begins the next."""
    left = top = row_height = 0
    for number, entry in enumerate(entries, start=1):
        kind, width, height = _SHAPES[entry.get("show", "lines")]
        if left + width > _GRID_COLUMNS or height != row_height:
            left, top, row_height = 0, top + row_height, height
        yield {
            "id": number,
            "type": kind,
            "title": entry["title"],
            "description": entry.get("about", ""),
            "gridPos": {"x": left, "y": top, "w": width, "h": height},
            "datasource": DATASOURCE,
            "targets": _targets(entry, kind),
            "fieldConfig": {"defaults": _field(entry, kind), "overrides": []},
            "transformations": [_labels_only()] if kind == "table" else [],
        }
        left += width


def _targets(entry: _Entry, kind: str) -> list[dict[str, Any]]:
    # A figure is asked for the present alone. Over a range, it would go on showing the last one known.
    is_instant = kind != "timeseries"
    queries = {"": entry["query"]} if is_instant else entry["lines"]
    return [
        {
            "refId": letter,
            "expr": query.strip(),
            "legendFormat": legend,
            "instant": is_instant,
            "range": not is_instant,
            "format": "table" if kind == "table" else "time_series",
        }
        for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
    ]


def _field(entry: _Entry, kind: str) -> dict[str, Any]:
    field: dict[str, Any] = {"unit": entry.get("unit", "none")}
    if kind != "stat":
        return field
    steps = [{"value": None, "color": "text"}]
    if "red_from" in entry:
        steps.append({"value": entry["red_from"], "color": "red"})
    if entry["show"] == "yes_no":
        words = {"0": {"text": "no", "color": "red"}, "1": {"text": "yes", "color": "green"}}
        field["mappings"] = [{"type": "value", "options": words}]
    return field | {"noValue": "unknown", "thresholds": {"mode": "absolute", "steps": steps}}


def _labels_only() -> dict[str, Any]:
    return {"id": "organize", "options": {"excludeByName": {"Time": True, "Value": True}}}
