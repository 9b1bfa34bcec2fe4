"""The hosts that someone names, as members of the inventory for the length of one command."""

import ipaddress
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ansible import constants

from qual.errors import InputError
from rackwright.site.inventory import Inventory, read_inventory
from rackwright.site.variables import NODES_GROUP

MAX_HOSTS = 1000
# Nothing that ssh could take for an option, or Ansible for a pattern, a range or a template.
_TARGET = re.compile(
    r"(?:(?P<user>\w[\w.@-]{0,255})@)?(?P<name>\w[\w.-]{0,249}|[0-9A-Fa-f:.]{2,45})(?::(?P<port>[0-9]{1,5}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Target:
    name: str
    login: dict[str, str | int]  # its Ansible variables


def parse_targets(texts: Sequence[str]) -> list[Target]:
    targets: dict[str, Target] = {}
    for target in map(_target, texts):
        if targets.setdefault(target.name, target) != target:
            raise InputError(f"{target.name} is named twice, with different logins. Keep one.")
    if len(targets) > MAX_HOSTS:
        raise InputError(f"{len(targets)} hosts are more than {MAX_HOSTS}. Discover them in parts.")
    return list(targets.values())


def _target(text: str) -> Target:
    found = _TARGET.fullmatch(text)
    if not (found and _is_host(found["name"]) and 0 < int(found["port"] or 22) < 2**16):
        raise InputError(
            f"{text[:300]!r} is not a host. Write HOST, USER@HOST or HOST:PORT, where HOST is a name, "
            "an address, or an alias of your SSH settings."
        )
    login = {"ansible_user": found["user"], "ansible_port": found["port"] and int(found["port"])}
    return Target(found["name"], {key: value for key, value in login.items() if value})


def _is_host(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return ":" not in name and not name.startswith(".")


@dataclass(frozen=True)
class Joined:
    sources: list[str]
    inventory: Inventory
    new_names: set[str]


@contextmanager
def joined(sources: Sequence[str], targets: Sequence[Target]) -> Iterator[Joined]:
    """They log in as they will once adopted, with their group's variables. No inventory is needed."""
    sources = sources or [each for each in constants.DEFAULT_HOST_LIST if Path(each).exists()]
    with tempfile.TemporaryDirectory(prefix="rackwright-") as folder:
        hosts = Path(folder, "hosts.json")
        hosts.write_text(json.dumps({NODES_GROUP: {"hosts": {each.name: None for each in targets}}}))
        Path(folder, "host_vars").mkdir()
        for each in targets:
            Path(folder, "host_vars", f"{each.name}.json").write_text(json.dumps(each.login))
        inventory = read_inventory([*sources, str(hosts)])
        new_names = {
            each.name for each in targets if inventory.hostvars[each.name].get("inventory_file") == str(hosts)
        }
        if groups := [each.name for each in targets if each.name in inventory.groups]:
            raise InputError(f"{groups[0]} is a group of the inventory. Name its hosts one by one.")
        yield Joined([*sources, str(hosts)], inventory, new_names)
