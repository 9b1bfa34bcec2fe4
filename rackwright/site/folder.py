"""A new site's folder, in which `ansible-playbook site.yml` works."""

import configparser
import io
from collections.abc import Mapping
from pathlib import Path

import yaml

from qual.errors import InputError
from rackwright.collection import collection_root, collections_path
from rackwright.words import listing

_JOBS = {
    "install_os": "Install Ubuntu on the named machines",
    "upgrade": "Move driver, kernel and toolkit to the inventory's versions",
    "extras": "Keep the researchers' accounts, NAS mounts and CUDA toolkit",
    "backup": "Back up the controller's state and the site CA",
    "restore": "Restore the controller's state and the site CA",
    "retire": "Take the named nodes out of the fleet",
    "reinstate": "Let the named retired nodes join again",
    "undrain": "End a drain that an interrupted run left behind",
    "ship": "Provision and soak the named nodes for a buyer",
}
_HOSTS_HEADING = """\
---
# The control host runs the power controller, the gateway and monitoring. It may be one of the nodes.
"""
_LATER_SETTINGS = """\
---
# With nothing set here, each card gets its profile's limit, and each node serves one small model.

# To protect a breaker, describe it and say which supplies it feeds (docs/inventory.md).
# power_circuits:
#   wall: {volts: 230, amps: 16}
# power_feeds: {A: wall, B: wall}

# To share one budget, and lend idle cards' watts to busy ones (docs/power.md).
# power_groups:
#   rack1: {budget_watts: 2800}
# power_group: rack1

# What each node serves, and where alerts go (docs/serving.md).
# serving_models:
#   llama-70b: {source: casperhansen/llama-3.3-70b-instruct-awq, gpus: [0, 1, 2, 3], context_tokens: 8192}
# monitoring_receiver: https://chat.example.invalid/hooks/rack
"""


def create_site_folder(folder: Path, inventory: Mapping[str, str] | None = None) -> list[Path]:
    """Returns the files that it wrote. It overwrites none. The inventory is by default the example's."""
    texts = _own_files() | {
        Path("inventory", name): text for name, text in (inventory or _example_inventory()).items()
    }
    files = {folder / name: text for name, text in texts.items()}
    if taken := [str(path) for path in files if path.exists()]:
        raise InputError(
            f"{listing(taken, most=2)}: already there, so nothing was written. Name a new folder."
        )
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name another folder.") from None
    return list(files)


def first_inventory(logins: Mapping[str, Mapping[str, object]], profile: str | None) -> dict[str, str]:
    """The smallest that runs: the first node is the control host too, and no wiring is known."""
    # What all have goes under `vars`, so that the next node is one line.
    first, *others = logins.values()
    common = {key: value for key, value in first.items() if all(each.get(key) == value for each in others)}
    hosts = {
        name: {"ansible_connection": "local"}
        if name == "localhost"
        else {key: value for key, value in login.items() if key not in common} or None
        for name, login in logins.items()
    }
    common |= {"node_profile": profile} if profile else {}
    shared = {"vars": common} if common else {}
    groups = {"control": {"hosts": {next(iter(hosts)): None}}, "gpu_nodes": shared | {"hosts": hosts}}
    text = yaml.safe_dump(groups, sort_keys=False).replace(": null\n", ":\n")
    return {"hosts.yml": _HOSTS_HEADING + text, "group_vars/all.yml": _LATER_SETTINGS}


def _example_inventory() -> dict[str, str]:
    example = collection_root() / "inventory/example"
    return {str(file.relative_to(example)): file.read_text() for file in sorted(example.rglob("*.yml"))}


def _own_files() -> dict[Path, str]:
    return {
        Path("ansible.cfg"): _ansible_settings(),
        Path("site.yml"): (collection_root() / "site.yml").read_text(),
        **{
            Path(f"playbooks/{job}.yml"): (
                f"---\n- name: {title}\n  ansible.builtin.import_playbook: rackwright.fleet.{job}\n"
            )
            for job, title in _JOBS.items()
        },
    }


def _ansible_settings() -> str:
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(collection_root() / "ansible.cfg")
    settings["defaults"]["inventory"] = "inventory"
    if collections_path().name == "collections":
        settings["defaults"]["collections_path"] = str(collections_path())
    else:
        # Ansible finds an installed collection by itself, so the folder works on any machine.
        del settings["defaults"]["collections_path"]
    text = io.StringIO()
    settings.write(text)
    return text.getvalue()
