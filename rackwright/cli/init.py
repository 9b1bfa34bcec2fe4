"""`rackwright init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from rackwright.words import listing


def _profiles() -> list[str]:
    from qual.profile import builtin_profiles

    return list(builtin_profiles())


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The site's folder. It is made if need be.")],
    hosts: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[HOST]...",
            help="Your nodes, as [USER@]HOST[:PORT]; localhost is this machine. The first is the control "
            "host too. With none, the inventory is an example rack.",
        ),
    ] = None,
    profile: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Their hardware, such as rtx4090x4, if you know its profile.",
            autocompletion=_profiles,
        ),
    ] = None,
) -> None:
    """Make a folder in which `ansible-playbook site.yml` works.

    Example: rackwright init ~/rack ops@gpu1.example.invalid --profile rtx4090x4
    """
    # Ansible is slow to import, and other commands do not need it.
    from rackwright.discovery.hosts import parse_targets
    from rackwright.site.folder import create_site_folder, first_inventory

    logins = {target.name: target.login for target in parse_targets(hosts or [])}
    if len(logins) > 1 and "localhost" in logins:
        raise InputError("localhost: the other nodes could not reach it by that name. Give its own name.")
    if profile and not logins:
        raise InputError("--profile: no node is named. List your nodes after the folder.")
    if profile and profile not in _profiles():
        raise InputError(
            f"--profile: {profile!r} is not built in. Name one of {listing(_profiles())}, "
            "or leave it out and let `rackwright discover` draft one."
        )
    create_site_folder(folder, first_inventory(logins, profile) if logins else None)
    steps = [f"cd {shlex.quote(str(folder))}", *_steps(list(logins), profile), "ansible-playbook site.yml"]
    typer.echo(
        "\n  ".join([f"Wrote ansible.cfg, site.yml, playbooks/ and inventory/ in {folder}. Next:", *steps])
    )


def _steps(names: list[str], profile: str | None) -> list[str]:
    if not names:
        return ["rackwright lab up    # simulated nodes, as root. Or put your own in inventory/"]
    discover = (
        f"rackwright discover {' '.join(names)}    # and copy its node_profile into inventory/hosts.yml"
    )
    return [*([] if profile else [discover]), "rackwright check"]
