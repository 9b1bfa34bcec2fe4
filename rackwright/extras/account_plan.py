"""What one person's account needs, from what is wanted, what is there, and what we gave earlier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .outcome import ObstacleError

FIRST_PERSON_UID, NOBODY_UID = 1000, 65534


@dataclass(frozen=True)
class Wanted:
    ssh_keys: Sequence[str] = ()
    uid: int | None = None
    groups: Sequence[str] = ()
    sudo: bool = False


@dataclass(frozen=True)
class Given:
    created: bool = False
    expired: bool = False
    groups: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)


class Present(NamedTuple):
    uid: int
    groups: set[str]
    expired: bool = False


class Step(NamedTuple):
    text: str
    command: tuple[str, ...]


class Plan(NamedTuple):
    steps: list[Step]
    given: Given  # once the steps are done


def check_new_account(
    name: str, uid: int | None, uid_owner: str | None, home_uid: int | None, has_strange_group: bool
) -> None:
    if uid_owner:
        raise ObstacleError(
            f"uid {uid} belongs to {uid_owner} on this node. Choose another, or move that account."
        )
    if has_strange_group:
        raise ObstacleError(
            f"the node has a group {name}, whose rights the account would get. Choose another name, or "
            "allow that by listing the group in accounts_groups."
        )
    if home_uid is not None and home_uid != uid:
        adopt = f"If it is theirs, set uid: {home_uid}. If not, move" if home_uid else "Move"
        raise ObstacleError(f"/home/{name} is there already, and belongs to uid {home_uid}. {adopt} it away.")


def plan_person(name: str, wanted: Wanted, present: Present | None, given: Given, has_group: bool) -> Plan:
    """`has_group` says that a group of the person's name is there."""
    steps = []
    if present is None:
        # With "*" no password works. With useradd's own "!", some sshd settings refuse keys too.
        command = (
            "useradd",
            "--create-home",
            f"--home-dir=/home/{name}",
            "--shell=/bin/bash",
            "--password=*",
        )
        uid = (f"--uid={wanted.uid}",) if wanted.uid else ()
        group = f"--gid={name}" if has_group else "--user-group"
        steps.append(Step("gets an account", (*command, "--no-log-init", *uid, group, name)))
        present, given = Present(wanted.uid or FIRST_PERSON_UID, {name}), Given(created=True)
    elif not given.created and (present.uid < FIRST_PERSON_UID or present.uid == NOBODY_UID):
        raise ObstacleError(f"that is an account of the system, with uid {present.uid}. Choose another name.")
    if given.expired and present.expired:
        steps.append(Step("may log in again", ("usermod", "--expiredate=", name)))
    joins = sorted(set(wanted.groups) - present.groups)
    steps += _leaving(name, [group for group in given.groups if group not in wanted.groups], present)
    steps += [Step(f"joins {group}", ("gpasswd", "--add", name, group)) for group in joins]
    ours = sorted({*joins, *(group for group in given.groups if group in wanted.groups)})
    return Plan(steps, replace(given, expired=False, groups=ours))


def plan_farewell(name: str, present: Present, given: Given) -> Plan:
    """An account that we made expires, which also ends the keys that its owner added."""
    steps = _leaving(name, given.groups, present)
    expires = given.created and not present.expired
    if expires:
        steps.insert(0, Step("can no longer log in", ("usermod", "--expiredate=1970-01-02", name)))
    return Plan(steps, replace(given, expired=given.expired or expires, groups=[]))


def _leaving(name: str, groups: Sequence[str], present: Present) -> list[Step]:
    still_in = [group for group in groups if group in present.groups]
    return [Step(f"leaves {group}", ("gpasswd", "--delete", name, group)) for group in still_in]


def while_under_way(before: Given, after: Given) -> Given:
    """Recorded first, so that a run that dies leaves nothing given and unrecorded."""
    return Given(
        created=before.created or after.created,
        expired=before.expired or after.expired,
        groups=sorted({*before.groups, *after.groups}),
        keys=sorted({*before.keys, *after.keys}),
    )


def sudoers_text(people: Mapping[str, Wanted]) -> str:
    """With no password asked, since the accounts that we make have none."""
    lines = [f"{name} ALL=(ALL:ALL) NOPASSWD: ALL\n" for name in sorted(people) if people[name].sudo]
    return "".join(["# Written by Rackwright, from accounts_users.\n", *lines]) if lines else ""
