"""Reading an inventory with Ansible's own parser, so that `check` sees what the playbook sees."""

import io
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.inventory.data import InventoryData
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultSecretsContext
from ansible.plugins.loader import init_plugin_loader, inventory_loader
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

from qual.errors import InputError
from rackwright.collection import collection_root
from rackwright.site.model import Site
from rackwright.site.outline import refuse_misplaced_lines
from rackwright.site.places import HostVariables, ansible_refusal, short_path
from rackwright.site.sources import locate, read_file, refuse_endless_ranges
from rackwright.site.unread import UnreadFile, unread_files
from rackwright.site.variables import NODES_GROUP, site_from_variables

_CURE = "Correct the file; `ansible-inventory --list` shows how Ansible reads it."
_PLUGIN_BY_SUFFIX = {".yml": "yaml", ".yaml": "yaml", ".json": "yaml", ".toml": "toml"}
_MAX_UNREAD_SHOWN = 10


class EmptyInventoryError(InputError):
    pass


@dataclass(frozen=True)
class Inventory:
    groups: Mapping[str, Sequence[str]]
    hostvars: HostVariables


def load_site(sources: Sequence[str]) -> Site:
    """With no sources, reads Ansible's configured default."""
    return load_checked_site(sources)[0]


def load_checked_site(sources: Sequence[str]) -> tuple[Site, list[str]]:
    """The site, and warnings about its files."""
    inventory = read_checked_inventory(sources)
    return checked_site(locate(sources), inventory.groups, inventory.hostvars)


def load_site_and_inventory(sources: Sequence[str]) -> tuple[Site, Inventory]:
    """For those who read the roles' variables too."""
    inventory = read_checked_inventory(sources)
    return checked_site(locate(sources), inventory.groups, inventory.hostvars)[0], inventory


def read_checked_inventory(sources: Sequence[str]) -> Inventory:
    refuse_misplaced_lines(locate(sources))
    return read_inventory(sources)


def checked_site(
    sources: Sequence[str], groups: Mapping[str, Sequence[str]], hostvars: HostVariables
) -> tuple[Site, list[str]]:
    """As `load_checked_site`, of an inventory that Ansible has read."""
    unread = list(unread_files(sources, groups))
    warnings = [each.message for each in unread]
    try:
        site = site_from_variables(groups, hostvars)
    except InputError as error:  # a file that is not read is its likeliest cause
        raise InputError("\n".join([*warnings[:_MAX_UNREAD_SHOWN], str(error)])) from None
    if lost := list(_lost_limits(unread, hostvars[groups[NODES_GROUP][0]])):
        raise InputError("\n".join(lost[:_MAX_UNREAD_SHOWN]))
    return site, warnings[:_MAX_UNREAD_SHOWN]


def _lost_limits(unread: Sequence[UnreadFile], in_force: Collection[str]) -> Iterator[str]:
    """Any other unread file may belong to a host that has left, or to another inventory in the folder."""
    for file in unread:
        limits = [name for name in ("power_circuits", "power_groups") if name in file.variables]
        if limits and file.is_beside_the_playbook:
            yield file.message
        elif unset := [f"`{name}: {{}}`" for name in limits if name not in in_force]:
            yield f"{file.message} If it belongs to another inventory, set {' and '.join(unset)} in this one."


def read_inventory(sources: Sequence[str], drafts: Mapping[Path, str] | None = None) -> Inventory:
    """`drafts` are texts to read in place of files, by resolved path."""
    sources = locate(sources)
    if not AnsibleCollectionConfig.collection_finder:
        init_plugin_loader()
    try:
        with _strict_and_quiet():
            loader = _loader(drafts or {})
            manager = _WholeInventory(loader, sources)
            hostvars = HostVars(manager, VariableManager(loader, manager), loader)
            hosts = {name: hostvars[name] for name in manager.hosts}
    except (AnsibleError, RecursionError, OSError) as error:
        raise ansible_refusal(error, short_path(sources[0]), _CURE) from None
    if not hosts:
        raise EmptyInventoryError(
            f"{', '.join(map(short_path, sources))}: the inventory is empty. "
            "List the GPU servers in group gpu_nodes of hosts.yml: Ansible passes over a .txt or .cfg file. "
            "`rackwright init` writes a starting point."
        )
    return Inventory(manager.get_groups_dict(), hosts)


class _WholeInventory(InventoryManager):  # type: ignore[misc]
    """Ansible skips a file that it cannot parse. The nodes in it would then draw power uncounted."""

    def parse_source(self, source: str, cache: bool = False) -> bool:
        path = Path(source)
        if path.is_dir():
            return bool(super().parse_source(source, cache=cache))
        if path.is_file():
            refuse_endless_ranges(path)
        with suppress(AnsibleError):  # raised or not, depending on ansible.cfg
            if super().parse_source(source, cache=cache):
                return True
        # Ansible keeps the reason to itself, so ask the most likely parser again.
        plugin = inventory_loader.get(_PLUGIN_BY_SUFFIX.get(path.suffix.lower(), "ini"))
        try:
            plugin.parse(InventoryData(), self._loader, source, cache=False)
        except Exception as error:
            raise ansible_refusal(error, short_path(source), _CURE) from None
        raise InputError(f"{short_path(source)}: Ansible cannot parse it as an inventory. {_CURE}")


class _DraftLoader(DataLoader):  # type: ignore[misc]
    def __init__(self, drafts: Mapping[Path, str]) -> None:
        super().__init__()
        self._drafts = drafts

    def get_text_file_contents(self, file_name: str, encoding: str | None = None) -> Any:
        path = Path(file_name).resolve()
        if path in self._drafts:
            return self._drafts[path]
        if path.is_file():
            read_file(Path(file_name))
        return super().get_text_file_contents(file_name, encoding)


def _loader(drafts: Mapping[Path, str]) -> Any:
    loader = _DraftLoader(drafts)
    # Ansible also reads group_vars beside the playbook, and would take the working folder for that.
    loader.set_basedir(str(collection_root() / "playbooks"))
    if constants.DEFAULT_VAULT_PASSWORD_FILE or constants.DEFAULT_VAULT_IDENTITY_LIST:
        # Imported only here: importing it checks the terminal and the locale, and may exit.
        from ansible.cli import CLI

        # Single `!vault` values are opened by the context, which a process can set only once.
        CLI.setup_vault_secrets(
            loader,
            list(constants.DEFAULT_VAULT_IDENTITY_LIST),
            auto_prompt=False,
            initialize_context=not VaultSecretsContext.current(optional=True),
        )
    return loader


@contextmanager
def _strict_and_quiet() -> Iterator[None]:
    """Refuse duplicate keys, where the second would replace a node or circuit, and mute Ansible's echo."""
    setting = "ANSIBLE_DUPLICATE_YAML_DICT_KEY"
    before = os.environ.get(setting)
    os.environ[setting] = "error"
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        if before is None:
            del os.environ[setting]
        else:
            os.environ[setting] = before
