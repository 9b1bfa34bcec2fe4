"""The roles' variables, for what must know them outside the roles' own tasks."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from ansible.parsing.dataloader import DataLoader

from rackwright.collection import collection_root


def as_roles_see(host: Mapping[str, Any], roles: tuple[str, ...] = ("*",)) -> dict[str, Any]:
    """In Ansible's order: the inventory beats a role's defaults, and a role's vars beat the inventory.

    Not resolved yet, since the inventory's templates may use the roles' variables too.
    """
    return {**of_roles("defaults", roles), **getattr(host, "_vars", host), **of_roles("vars", roles)}


@cache
def of_roles(kind: Literal["defaults", "vars"], roles: tuple[str, ...]) -> Mapping[str, Any]:
    """`roles` are names or patterns."""
    loader, folder = DataLoader(), collection_root() / "roles"
    files = [file for role in roles for file in sorted(folder.glob(f"{role}/{kind}/main.yml"))]
    tables = (loader.load_from_file(str(file), trusted_as_template=True) or {} for file in files)
    return {name: value for table in tables for name, value in table.items()}
