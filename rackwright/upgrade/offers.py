"""Apt as it will be under the new pins. Its lists and pins are copies, so asking changes nothing."""

import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ..packages.apt import Apt, Outcome, run
from ..packages.database import short_name
from ..packages.errors import PackageError
from ..packages.guard import DryRun
from .change import Order
from .store import Store, Version, versions_text

_PINS = Path("/etc/apt/preferences.d")


class Offers:
    def __init__(self, apt: Apt, scratch: Path, files: Mapping[str, str | None]) -> None:
        self._apt, self._downloads = apt, scratch / "downloads"
        pins, lists = scratch / "pins", scratch / "lists"
        scratch.chmod(0o755)  # apt fetches as a user of its own
        for folder in (pins, lists / "partial", self._downloads):
            folder.mkdir(parents=True)
        for pin in filter(Path.is_file, (apt.root / _PINS.relative_to("/")).glob("*")):
            shutil.copyfile(pin, pins / pin.name)
        for path, text in files.items():
            if Path(path).parent == _PINS:
                (pins / Path(path).name).write_text(text or "")
        self._options = (
            f"--option=Dir::Etc::PreferencesParts={pins}",
            f"--option=Dir::State::Lists={lists}",
            f"--option=Dir::Cache::pkgcache={scratch}/pkgcache.bin",
            f"--option=Dir::Cache::srcpkgcache={scratch}/srcpkgcache.bin",
        )
        # From stale lists, a node that lacks the newest kernel would pass for having it.
        if not (update := run("apt-get", *self._options, "--quiet", "--error-on=any", "update")).worked:
            raise PackageError(f"`apt-get update` failed: {update.complaint}. Mend or remove that source.")

    def candidates(self, names: Collection[str]) -> dict[str, str]:
        policy = run("apt-cache", *self._options, "--option=APT::Cmd::Pattern-Only=true", "policy", *names)
        found = re.findall(r"^(\S+):\n +Installed: .*\n +Candidate: (\d\S*)", policy.output, re.MULTILINE)
        return {short_name(name, self._apt.architecture): version for name, version in found}

    def dry_run(self, order: Order) -> DryRun:
        outcome, plan = self._apt.dry_run(*self._options, *install_words(order.install, order.remove))
        if not outcome.worked:
            raise PackageError(
                f"Apt cannot make the change: {outcome.complaint}. "
                "Check the inventory's versions, and `apt-mark showhold` on the node."
            )
        return plan

    def fetch(self, versions: Collection[Version], store: Store) -> None:
        """Leaves out what no repository has."""
        if versions and not self._download(versions).worked:
            for each in versions:  # one that is gone fails them all
                self._download([each])
        self._take(self._downloads, store)

    def recover(self, versions: Collection[Version], store: Store) -> None:
        """For installed versions that the repository has dropped, as Ubuntu's does with each kernel."""
        for name in {name.partition(":")[0] for name, _ in versions}:
            for version, file in self._described(self._apt.archives, f"{name}_*.deb"):
                if version in versions:
                    store.add(version, file)
        if not (lacking := store.missing(versions)):
            return
        tool = Outcome(True, "")
        if not shutil.which("dpkg-repack"):
            tool = self._apt.get(*self._options, "install", "--no-remove", "--no-upgrade", "dpkg-repack")
        if tool.worked:
            tool = self._in_downloads("dpkg-repack", *(name for name, _ in lacking))
        self._take(self._downloads, store)
        if lacking := store.missing(versions):
            raise PackageError(
                f"There would be no way back: no repository has {versions_text(lacking)} any more, and "
                f"dpkg-repack could not rebuild it ({tool.complaint}). Put the .deb files in "
                f"{self._apt.archives} on the node, under their usual names, and run again."
            )

    def _download(self, versions: Collection[Version]) -> Outcome:
        return self._in_downloads("apt-get", *self._options, "--quiet", "download", *map("=".join, versions))

    def _in_downloads(self, *command: str) -> Outcome:
        return run(*command, folder=str(self._downloads))

    def _take(self, folder: Path, store: Store) -> None:
        for version, file in self._described(folder, "*.deb"):
            store.add(version, file)
            file.unlink()

    def _described(self, folder: Path, pattern: str) -> Iterator[tuple[Version, Path]]:
        """By what is in each file. One that cannot be read to its end is passed over."""
        for file in sorted(folder.glob(pattern)):
            shown = run("dpkg-deb", "--show", "--showformat=${Package}:${Architecture} ${Version}", str(file))
            if shown.worked and run("dpkg-deb", "--contents", str(file)).worked:
                name, version = shown.output.split()[-2:]
                yield (short_name(name, self._apt.architecture), version), file


def install_words(install: Collection[str], remove: Collection[str]) -> list[str]:
    allowed = ("--allow-downgrades", "--allow-change-held-packages")
    return ["install", *allowed, *install, *(f"{name}-" for name in remove)]
