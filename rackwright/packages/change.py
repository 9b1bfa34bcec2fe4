"""One request, carried out whole: wait, repair, presets, update, install, remove and hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from .apt import Apt, Outcome
from .database import Packages, missing, name_of, names_text, unfinished
from .errors import LeftAloneError, PackageError
from .guard import harm, harm_to_holds, kept_drivers, rival_driver
from .repair import holds_kept, repair

UPGRADE_JOURNAL = "var/lib/rackwright/upgrade/journal.json"
_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9-]+)?(=[\w.+~:-]+)?", re.ASCII)
_UNIT = re.compile(r"[\w@.+-]+\.(service|socket|timer|path)", re.ASCII)
# Their scripts restart Docker, which ends its containers.
_CONTAINER_RUNTIME = re.compile(r"docker|containerd|moby|runc")


@dataclass(frozen=True)
class Request:
    install: Sequence[str] = ()
    remove: Sequence[str] = ()
    hold: Sequence[str] = ()
    units_off: Sequence[str] = ()
    stay_off: bool = False
    update: bool = False
    repair: bool = True
    may_remove: bool = True
    only_add: bool = False
    for_upgrade: bool = False
    driver_in_service: str = ""
    work_on_gpus: str = ""
    work_in_containers: str = ""


@dataclass
class Report:
    repaired: list[str] = field(default_factory=list)
    installed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)


def carry_out(apt: Apt, request: Request, dry_run: bool) -> Report:
    _check_names(request)
    if not dry_run:
        apt.patience.wait()
    packages = apt.packages()
    report = _plan(request, packages, request.repair and apt.was_interrupted())
    if report != Report() and not request.for_upgrade:
        _check_leave(apt, request, packages, repairs=bool(report.repaired))
    if dry_run:
        return report

    _write_presets(apt, request, report.installed)
    if report.repaired:
        kept = set() if request.for_upgrade else kept_drivers(packages, request.driver_in_service)
        repair(apt, kept)
        packages = apt.packages()
    if request.update and not (outcome := apt.update()).worked:
        raise PackageError(f"`apt-get update` failed: {outcome.complaint}. Mend or disable that source.")
    if wanted := missing(packages, request.install):
        _install(apt, request, wanted)
    if report.removed:
        _remove(apt, request, report.removed)
    apt.mark("hold", report.held)
    return report


def _check_names(request: Request) -> None:
    for name in (*request.install, *request.remove, *request.hold):
        if not _PACKAGE.fullmatch(name):
            raise PackageError(f"{name!r} is no package. Write NAME or NAME=VERSION, as apt lists them.")
    for unit in request.units_off:
        if not _UNIT.fullmatch(unit):
            raise PackageError(f"{unit!r} is no unit. Write its whole name, such as rpcbind.socket.")


def _plan(request: Request, packages: Packages, interrupted: bool) -> Report:
    broken = [each.name for each in unfinished(packages) if request.repair]
    held = {name for name, each in packages.items() if each.held}
    return Report(
        repaired=broken or (["dpkg's journal"] if interrupted else []),
        installed=missing(packages, request.install),
        removed=[name for name in request.remove if name in packages],
        held=[name for name in request.hold if name not in held],
    )


def _check_leave(apt: Apt, request: Request, packages: Packages, repairs: bool) -> None:
    if (apt.root / UPGRADE_JOURNAL).exists():
        raise LeftAloneError(
            "It is in the middle of an upgrade, so its packages are left alone. "
            "Run playbooks/upgrade.yml again, which resumes."
        )
    broken = [each.name for each in unfinished(packages)]
    if not (repairs and broken):
        return
    if rivals := rival_driver(packages, kept := kept_drivers(packages, request.driver_in_service)):
        raise PackageError(
            f"Someone began to install {names_text(rivals)}, and finishing that would replace driver "
            f"{names_text(kept)}. Nothing was changed. Put those packages back with `apt-get install "
            "--allow-downgrades NAME=VERSION`, and change drivers with playbooks/upgrade.yml."
        )
    ends_containers = any(_CONTAINER_RUNTIME.match(name) for name in broken)
    if work := request.work_on_gpus or (request.work_in_containers if ends_containers else ""):
        raise LeftAloneError(
            f"The install of {names_text(broken)} is half finished, and finishing it can restart "
            f"services. {work}"
        )


def _write_presets(apt: Apt, request: Request, installs: list[str]) -> None:
    """Only for units that are yet to come. One that is there stays as its owner has it."""
    named_after = [f"{name_of(each)}.service" for each in installs if request.stay_off]
    units = [*named_after, *request.units_off] if installs else []
    coming = [unit for unit in units if not (apt.root / "usr/lib/systemd/system" / unit).exists()]
    folder = apt.root / "etc/systemd/system-preset"
    for stem in {unit.rpartition(".")[0] for unit in coming}:
        lines = [f"disable {unit}\n" for unit in coming if unit.rpartition(".")[0] == stem]
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        heading = (
            "# Written by Rackwright, which needs the program and not this unit. Enabling it still works.\n"
        )
        (folder / f"50-rackwright-{stem}.preset").write_text(heading + "".join(lines))


def _install(apt: Apt, request: Request, wanted: list[str]) -> None:
    """Someone else's dead repository stops no install that can do without it."""
    updated = None if apt.lists_are_fresh() else apt.update()
    command = ["install", "--allow-downgrades", *([] if request.may_remove else ["--no-remove"])]
    outcome = _apply(apt, request, command, wanted)
    if not outcome.worked and updated is None and not unfinished(apt.packages()):
        updated = apt.update()
        outcome = _apply(apt, request, command, wanted)
    if not outcome.worked:
        lists = (
            f" Before that, `apt-get update` failed: {updated.complaint[:150]}."
            if updated and not updated.worked
            else ""
        )
        raise PackageError(f"Apt could not install {names_text(wanted)}: {outcome.complaint}.{lists}")


def _remove(apt: Apt, request: Request, names: list[str]) -> None:
    if not (outcome := _apply(apt, request, ["remove"], names)).worked:
        raise PackageError(f"Apt could not remove {names_text(names)}: {outcome.complaint}.")


def _apply(apt: Apt, request: Request, command: list[str], wanted: list[str]) -> Outcome:
    """A hold gives way only for a package that is named. Apt has no option for that, hence the dry run."""
    apt.close_journal()
    before = apt.packages()
    named = {name_of(each) for each in (*request.install, *request.remove)}
    moves_holds = request.for_upgrade or any(before[name].held for name in named if name in before)
    arguments = [*command, *(["--allow-change-held-packages"] if moves_holds else []), *wanted]
    if request.only_add or (moves_holds and not request.for_upgrade):
        plan = apt.dry_run(*arguments)[1]
        if damage := harm(plan, before, ()) if request.only_add else harm_to_holds(plan, before, named):
            raise PackageError(
                f"For {names_text(wanted)}, apt would also {damage}. That was not done. "
                "Choose a version that fits what is installed."
            )
    with holds_kept(apt, before):
        return apt.get(*arguments)
