"""Finishing an install that was cut short, whoever began it."""

import contextlib
import re
import tempfile
from collections.abc import Collection, Iterator

from .apt import KEEP_SETTINGS, Apt
from .database import Package, Packages, names_text, unfinished
from .errors import PackageError
from .guard import harm


@contextlib.contextmanager
def holds_kept(apt: Apt, before: Packages) -> Iterator[None]:
    """dpkg forgets the hold of a package that it unpacks."""
    held = [name for name, each in before.items() if each.held]
    try:
        yield
    finally:
        now = apt.packages() if held else {}
        apt.mark("hold", [name for name in held if name in now and not now[name].held])


def repair(apt: Apt, kept: Collection[str]) -> None:
    """From the mildest means to the strongest. `kept` has the versions of the driver that must stay."""
    apt.close_journal()
    before = apt.packages()
    drivers = kept or {each.driver for each in before.values() if each.driver}
    leaving = [each for each in unfinished(before) if each.leaving and each.driver not in kept]
    damaged = [
        each
        for each in unfinished(before)
        if each.must_reinstall or (each not in leaving and (each.lacks_files or each.leaving))
    ]
    with holds_kept(apt, before):
        if damaged:
            _unpack_again(apt, damaged, before)
        if leaving:
            removal = apt.in_turn("dpkg", "--remove", *(each.name for each in leaving))
            if not removal.worked:
                raise _still_broken(leaving, removal.complaint)
        if _configure(apt):
            apt.update()
            _add_what_is_needed(apt, before, drivers)
            if complaint := _configure(apt):
                raise _still_broken(unfinished(apt.packages()), complaint)


def _configure(apt: Apt) -> str:
    """Runs pending triggers too. Empty if all is whole afterwards, else what dpkg said."""
    outcome = apt.in_turn("dpkg", *KEEP_SETTINGS, "--configure", "--pending")
    # --pending passes over some, such as those that are held.
    left = [each.name for each in unfinished(apt.packages())]
    if left and outcome.worked:
        outcome = apt.in_turn("dpkg", *KEEP_SETTINGS, "--configure", *left)
    return (outcome.complaint or "dpkg left them so") if left and unfinished(apt.packages()) else ""


def _unpack_again(apt: Apt, damaged: list[Package], before: Packages) -> None:
    """Not `apt-get --reinstall`, which gives up while any other package is half installed."""
    apt.update()
    with tempfile.TemporaryDirectory() as folder:
        # All are rehearsed first, so that a refusal leaves everything as it was.
        archives = [_harmless_archive(apt, each, before, folder) for each in damaged]
        for package, archive in zip(damaged, archives, strict=True):
            outcome = apt.in_turn("dpkg", *KEEP_SETTINGS, "--unpack", archive)
            if not outcome.worked:
                raise _still_broken([package], outcome.complaint)


def _harmless_archive(apt: Apt, package: Package, before: Packages, parent: str) -> str:
    folder = tempfile.mkdtemp(dir=parent)
    archive = apt.download(f"{package.name}={package.version}", folder) or _stored_archive(apt, package)
    # A repository drops a version once a fix follows it.
    if not (archive or package.held or package.driver):
        archive = apt.download(package.name, folder)
    if not archive:
        raise PackageError(
            f"{package.name} {package.version} is half installed, and no repository offers it. "
            "Install its file with `dpkg --install`, "
            f"or run `dpkg --remove --force-remove-reinstreq {package.name}`."
        )
    rehearsal = apt.in_turn("dpkg", "--no-act", "--unpack", archive).output
    replaced = [before.get(name) for name in re.findall(r"will remove ([^\s:]+)", rehearsal)]
    if guarded := [each.name for each in replaced if each and (each.held or each.driver)]:
        raise _refusal([package], f"dpkg would remove {names_text(guarded)}")
    return archive


def _stored_archive(apt: Apt, package: Package) -> str | None:
    name, _, architecture = package.name.partition(":")
    stem = f"{name}_{package.version.replace(':', '%3a')}"
    files = (apt.archives / f"{stem}_{each}.deb" for each in (architecture or apt.architecture, "all"))
    return next((str(file) for file in files if file.exists()), None)


def _add_what_is_needed(apt: Apt, before: Packages, drivers: Collection[str]) -> None:
    broken = unfinished(apt.packages())
    # Apt counts it as a change when it configures a held package. `harm` sees to the holds.
    command = ["install", "--fix-broken", "--allow-change-held-packages"]
    outcome, plan = apt.dry_run(*command)
    if damage := harm(plan, before, drivers):
        raise _refusal(broken, f"apt would {damage}")
    if outcome.worked:
        outcome = apt.get(*command, "--no-remove")
    if not outcome.worked:
        raise _still_broken(unfinished(apt.packages()) or broken, outcome.complaint)


def _refusal(packages: list[Package], damage: str) -> PackageError:
    return PackageError(
        f"The install of {names_text(each.name for each in packages)} is half finished, and to finish it "
        f"{damage}. That was not done. Remove it with `dpkg --remove`, or install a version that fits, "
        "and run again."
    )


def _still_broken(packages: list[Package], complaint: str) -> PackageError:
    return PackageError(
        f"The install of {names_text(each.name for each in packages)} cannot be finished: {complaint}. "
        "Mend what `dpkg --configure --pending` reports, or remove the package, and run again."
    )
