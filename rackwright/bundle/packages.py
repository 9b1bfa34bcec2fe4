"""Collecting apt packages, with all that they depend on, for machines of one kind."""

import contextlib
import hashlib
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qual.errors import InputError, UnavailableError
from rackwright.bundle.apt import Apt, Package
from rackwright.bundle.coverage import is_version
from rackwright.bundle.folder import Folder
from rackwright.bundle.manifest import File
from rackwright.bundle.needs import Needs, Repository
from rackwright.bundle.tools import Progress, ToolError
from rackwright.bundle.verify import measure
from rackwright.words import listing


@dataclass(frozen=True)
class System:
    """The distribution under a machine."""

    architecture: str  # as apt spells it
    repositories: tuple[Repository, ...]
    stock_patterns: tuple[str, ...]  # what an installation from its image has
    spare_packages: tuple[str, ...]
    dpkg_status: Path | None


def repositories_of(system: System, machines: Sequence[Needs]) -> list[Repository]:
    makers = [part.repository for needs in machines for part in needs.parts if part.repository]
    return list(dict.fromkeys([*system.repositories, *makers]))


def collect_packages(
    folder: Folder, system: System, machines: Sequence[Needs], progress: Progress
) -> tuple[str, dict[str, str]]:
    """Returns the index's file, and each package's by NAME=VERSION."""
    with tempfile.TemporaryDirectory() as state:
        apt = Apt(Path(state), system.architecture, system.dpkg_status)
        apt.update(repositories_of(system, machines))
        try:
            wanted = {exact for needs in machines for exact in _closure(apt, system, needs)}
            packages = apt.describe(sorted(wanted.union(_stock_system(apt, system))))
        except ToolError as error:
            raise InputError(
                f"Apt finds no way to install the packages for {machines[0].kind}: {error}. "
                "Correct the name or version in the inventory, or name a repository that has it."
            ) from None
        due = [each for each in packages if not folder.keep(_file_name(each), _file(each))]
        megabytes = sum(_file(each).size_bytes for each in due) / 1e6
        progress(f"Fetching {len(due)} of {len(packages)} packages ({megabytes:,.0f} MB)")
        _fetch(apt, folder, due)
    index = "".join(each.paragraph_for(_file_name(each)) for each in packages).encode()
    index_name = f"indexes/{hashlib.sha256(index).hexdigest()[:16]}.txt"
    folder.write(index_name, index)
    return index_name, {each.exactly: _file_name(each) for each in packages}


def _closure(apt: Apt, system: System, needs: Needs) -> list[str]:
    preferences = "\n\n".join(part.preferences for part in needs.parts if part.preferences)
    closure = apt.closure(needs.packages, preferences)
    # With a pin on a version that the repository lacks, apt takes the newest without a word.
    for name, _, version in (each.partition("=") for each in closure):
        if name in needs.versions and not is_version(version, needs.versions[name]):
            raise ToolError(f"for {name} it offers {version}, not {needs.versions[name]}")
    return closure


def _stock_system(apt: Apt, system: System) -> list[str]:
    """A newer library can need the same version of packages that nothing here asks for, but a machine has."""
    is_known = system.dpkg_status is not None
    names = apt.names_matching([*system.spare_packages, *(() if is_known else system.stock_patterns)])
    return apt.closure(names, "", recommends=not is_known) if names else []


def _fetch(apt: Apt, folder: Folder, due: Sequence[Package]) -> None:
    if not due:
        return
    workshop, complaint = folder.workshop("packages"), "they differ from the signed index"
    try:
        apt.download(due, workshop)
    except ToolError as error:
        complaint = str(error)
    awaited = {_file(each): each for each in due}
    for path in workshop.glob("*.deb"):
        with contextlib.suppress(KeyError):
            folder.move_in(_file_name(awaited.pop(measure(path))), path)
    if awaited:
        raise UnavailableError(
            f"Apt could not fetch {listing((each['Package'] for each in awaited.values()), most=5)}: "
            f"{complaint}. Run the command again, which resumes."
        )


def _file(package: Package) -> File:
    return File(size_bytes=int(package["Size"]), sha256=package["SHA256"])


def _file_name(package: Package) -> str:
    """With no colon or plus, and unique on a file system that ignores case."""
    stem = re.sub(r"[^a-z0-9._]", "-", f"{package['Package']}_{package['Version']}".lower())
    return f"packages/{stem}_{package['SHA256'][:12]}.deb"
