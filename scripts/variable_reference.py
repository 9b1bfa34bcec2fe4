"""Prints docs/reference/variables.md, from the roles' argument specs and defaults."""

import json
from pathlib import Path
from typing import Any

import yaml

ROLES = Path(__file__).resolve().parent.parent / "roles"
INTRODUCTION = """\
# Variables

Set these in the inventory, for all nodes or for one. The wiring, groups and profiles are in
[inventory.md](inventory.md), and `serving_models` is in [serving.md](serving.md).
`python scripts/variable_reference.py` prints this page from the roles.
"""


def default_text(value: Any) -> str:
    if isinstance(value, str) and "{{" in value:
        return "derived"
    return f"`{value}`" if value and isinstance(value, str) else f"`{json.dumps(value)}`"


def section(role: Path) -> str:
    specs = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]
    spec = specs.get("main") or next(iter(specs.values()))
    defaults = yaml.safe_load((role / "defaults/main.yml").read_text())
    if defaults.keys() != spec["options"].keys():
        raise SystemExit(f"{role}: its defaults and its argument spec name different variables.")
    rows = [
        f"| `{name}` | {default_text(defaults[name])} | {option['description']} |\n"
        for name, option in spec["options"].items()
    ]
    heading = f"\n## {role.name}\n\n{spec['short_description']}.\n\n"
    return "".join([heading, "| Variable | Default | Meaning |\n|---|---|---|\n", *rows])


if __name__ == "__main__":
    roles = sorted(defaults.parent for defaults in ROLES.glob("*/defaults"))
    print(INTRODUCTION + "".join(map(section, roles)), end="")
