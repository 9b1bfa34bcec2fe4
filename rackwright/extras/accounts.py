"""Brings a node's accounts to what the inventory says. One person's obstacle stops nobody else's change."""

import contextlib
import grp
import os
import pwd
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from ..serving.weights import mounts
from . import account_plan as plans
from .account_plan import Given, Plan, Present, Wanted
from .authorized_keys import TIMEOUT_SECONDS, bodies_in, read_keys, with_keys, write_keys
from .outcome import ObstacleError, Outcome, keep_record, keep_text, read_record, text_of

SUDOERS = Path("/etc/sudoers.d/rackwright-accounts")
_SHADOW = Path("/etc/shadow")
_SUDO_GROUPS = {"sudo", "admin"}
_COMMAND_SECONDS = 60


def _user(name: str) -> pwd.struct_passwd | None:
    with contextlib.suppress(KeyError):
        return pwd.getpwnam(name)
    return None


def _group(name: str) -> grp.struct_group | None:
    with contextlib.suppress(KeyError):
        return grp.getgrnam(name)
    return None


def _present(user: pwd.struct_passwd) -> Present:
    groups = set()
    for gid in os.getgrouplist(user.pw_name, user.pw_gid):
        with contextlib.suppress(KeyError):
            groups.add(grp.getgrgid(gid).gr_name)
    rows = (line.split(":") for line in text_of(_SHADOW).splitlines())
    last_day = next((row[7] for row in rows if row[0] == user.pw_name and row[7:]), "")
    return Present(user.pw_uid, groups, last_day.isdigit() and int(last_day) * 86400 <= time.time())


def _home_uid(name: str) -> int | None:
    result = mounts.run_within(TIMEOUT_SECONDS, "stat", "--dereference", "--format=%u", f"/home/{name}")
    if result.returncode in mounts.TIMED_OUT:
        raise ObstacleError("/home does not answer. Bring back the server that it is on.")
    return None if result.returncode else int(result.stdout)


def _run(*command: str, feed: str = "") -> None:
    if (result := mounts.run_within(_COMMAND_SECONDS, *command, feed=feed)).returncode:
        cause = mounts.failure_cause(result, _COMMAND_SECONDS)
        raise ObstacleError(f"{command[0]} failed: {cause}. Mend that on the node, and run again.")


class Accounts:
    def __init__(self, people: Mapping[str, Wanted], groups: Mapping[str, int | None], dry_run: bool) -> None:
        self.people, self.groups, self.dry_run = people, groups, dry_run
        self.given = {name: Given(**entry) for name, entry in read_record("accounts").items()}
        self.outcome = Outcome()

    def provide(self, login: str, coming_groups: Collection[str]) -> Outcome:
        """`login` is Ansible's own. `coming_groups` count as there, for a dry run on a bare node."""
        self._check_login_stays(login)
        # Those with a number first, so that none of theirs is handed out to another.
        for group in sorted(self.groups, key=lambda name: self.groups[name] is None):
            with self._apart(f"accounts_groups.{group}"):
                self._provide_group(group)
        for name in sorted(self.given.keys() - self.people.keys()):
            with self._apart(f"{name}, who has left accounts_users"):
                self._see_off(name)
        for name in sorted(self.people, key=lambda name: self.people[name].uid is None):
            with self._apart(f"accounts_users.{name}"):
                self._provide_person(name, coming_groups)
        with self._apart("accounts_users"):
            self._provide_sudo()
        return self.outcome

    @contextlib.contextmanager
    def _apart(self, place: str) -> Iterator[None]:
        try:
            yield
        except ObstacleError as error:
            self.outcome.obstacles.append(f"{place}: {error}")

    def _check_login_stays(self, login: str) -> None:
        if login not in self.given or not (user := _user(login)):
            return
        wanted, given = self.people.get(login), self.given[login]
        future = wanted or Wanted()
        own_sudo = _SUDO_GROUPS & (_present(user).groups - set(given.groups))
        had_sudo = f"\n{login} " in text_of(SUDOERS)
        loses_sudo = had_sudo and not future.sudo and (given.created or not own_sudo)
        keys = read_keys(user)
        loses_keys = bodies_in(keys) and not bodies_in(with_keys(keys, future.ssh_keys))
        if (given.created and not wanted) or loses_sudo or loses_keys:
            raise ObstacleError(
                f"accounts_users.{login}: Ansible logs in as {login}, and would lose that login or its sudo. "
                "No account was changed. Set ansible_user to someone else first."
            )

    def _provide_group(self, name: str) -> None:
        gid = self.groups[name]
        if present := _group(name):
            if gid not in (None, present.gr_gid):
                self.outcome.notes.append(
                    f"group {name} keeps its gid {present.gr_gid}, and does not get {gid}."
                )
            return
        with contextlib.suppress(KeyError):
            if gid:
                raise ObstacleError(
                    f"gid {gid} belongs to {grp.getgrgid(gid).gr_name} on this node. Choose another."
                )
        if not self.dry_run:
            _run("groupadd", *([f"--gid={gid}"] if gid else []), name)
        self.outcome.steps.append(f"group {name} is made")

    def _provide_person(self, name: str, coming_groups: Collection[str]) -> None:
        wanted, user = self.people[name], _user(name)
        if user is None:
            self._check_new(name, wanted.uid)
        elif wanted.uid not in (None, user.pw_uid):
            self.outcome.notes.append(
                f"{name} keeps uid {user.pw_uid}, and does not get {wanted.uid}. "
                f"If the NAS needs that, run `usermod --uid {wanted.uid} {name}` on the node."
            )
        due = {*self.groups, *coming_groups} if self.dry_run else set()
        unknown = [each for each in wanted.groups if not (_group(each) or each in due)]
        wanted = replace(wanted, groups=[each for each in wanted.groups if each not in unknown])
        given = self.given.get(name, Given())
        plan = plans.plan_person(name, wanted, _present(user) if user else None, given, bool(_group(name)))
        if plan.given.created and not wanted.ssh_keys:  # as from a key file that is empty
            self.outcome.notes.append(f"{name} has no key in the inventory.")
        self._carry_out(name, plan, wanted)
        if unknown:
            raise ObstacleError(
                f"the node has no group {', '.join(unknown)}. Correct it, or list it in accounts_groups."
            )

    def _check_new(self, name: str, uid: int | None) -> None:
        owner = None
        with contextlib.suppress(KeyError):
            owner = pwd.getpwuid(uid).pw_name if uid else None
        strange_group = bool(_group(name)) and name not in self.groups
        plans.check_new_account(name, uid, owner, _home_uid(name), strange_group)

    def _see_off(self, name: str) -> None:
        if user := _user(name):
            self._carry_out(name, plans.plan_farewell(name, _present(user), self.given[name]), Wanted())
        if not (user and self.given[name].created):
            self._record(name, None)

    def _carry_out(self, name: str, plan: Plan, wanted: Wanted) -> None:
        before = self.given.get(name, Given())
        after = replace(plan.given, keys=sorted(bodies_in("\n".join(wanted.ssh_keys))))
        self._record(name, plans.while_under_way(before, after))
        for step in plan.steps:
            if not self.dry_run:
                _run(*step.command)
            self.outcome.steps.append(f"{name} {step.text}")
        if before.keys or after.keys:
            self._provide_keys(name, wanted, withdrawn=set(before.keys) - set(after.keys))
        self._record(name, after)

    def _provide_keys(self, name: str, wanted: Wanted, withdrawn: set[str]) -> None:
        user = _user(name)
        old = read_keys(user) if user else ""
        new = with_keys(old, wanted.ssh_keys)
        if withdrawn & bodies_in(new):
            self.outcome.notes.append(
                f"a key that {name} no longer has in the inventory is also in a line of their own, which "
                "stays. If it must not work, delete it from their .ssh/authorized_keys."
            )
        if new != old:
            if user and not self.dry_run:
                write_keys(user, new)
            self.outcome.steps.append(f"{name}'s keys change")

    def _provide_sudo(self) -> None:
        text = plans.sudoers_text({name: each for name, each in self.people.items() if name in self.given})
        if text == text_of(SUDOERS):
            return
        if text and not SUDOERS.parent.is_dir():
            raise ObstacleError("sudo is asked for, and the node has none. Run `apt-get install sudo` there.")
        if text:
            _run("visudo", "--check", "--quiet", "--file=-", feed=text)
        if not self.dry_run:
            keep_text(SUDOERS, text, 0o440)
        self.outcome.steps.append("the list of those with sudo changes")

    def _record(self, name: str, given: Given | None) -> None:
        if given is None:
            del self.given[name]
        else:
            self.given[name] = given
        if not self.dry_run:
            keep_record("accounts", {each: asdict(entry) for each, entry in self.given.items()})
