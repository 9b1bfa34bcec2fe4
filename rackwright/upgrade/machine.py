"""What an upgrade asks of dpkg, the boot loader, DKMS and systemd. Methods raise PackageError."""

import re
import time
from collections.abc import Collection
from pathlib import Path

from ..files import read_if_present, remove_durably, write_atomically
from ..packages.apt import KEEP_SETTINGS, Apt, checked, run
from ..packages.database import Packages, module_version, names_text, short_name, unfinished
from ..packages.errors import PackageError
from .change import Boot
from .offers import install_words

# Apt sees the stored files and nothing else.
_OFFLINE = (
    *(f"--option=Dir::Etc::{each}=/dev/null" for each in ("SourceList", "SourceParts", "PreferencesParts")),
    *("--option=Dir::Cache::pkgcache=", "--option=Dir::Cache::srcpkgcache="),
)
# Apt has shown that the end state is sound, so only the states on the way there are waved through.
_FORCE = ("--force-depends,conflicts,breaks,overwrite,hold,downgrade,remove-reinstreq", *KEEP_SETTINGS)


class Machine:
    def __init__(self, apt: Apt, host_root: Path) -> None:
        self._apt, self._host_root = apt, host_root

    def packages(self) -> Packages:
        """Not while someone's apt runs, whose packages would look half installed."""
        self._apt.patience.wait()
        return self._apt.packages()

    def dpkg_is_sound(self) -> bool:
        return not unfinished(self.packages()) and not self._apt.was_interrupted()

    def automatic(self) -> set[str]:
        listing = checked(run("apt-mark", "showauto"), "`apt-mark showauto`")
        return {short_name(name, self._apt.architecture) for name in listing.split()}

    def install(self, files: Collection[Path], remove: Collection[str], *, purge: bool) -> None:
        words = [*_OFFLINE, *install_words([str(each) for each in files], remove), *["--purge"] * purge]
        outcome, plan = self._apt.dry_run(*words)
        checked(outcome, "Apt's dry run")
        if lost := set(plan.removals).difference(remove):
            raise PackageError(f"Apt would now also remove {names_text(lost)}.")
        checked(self._apt.get(*words), "The install", "See /var/log/apt/term.log on the node.")

    def install_by_force(self, files: Collection[Path], remove: Collection[str], *, purge: bool) -> None:
        """From a half-finished install, at which apt refuses all work."""
        self._apt.close_journal()
        if remove:
            self._dpkg("--purge" if purge else "--remove", *self._for_dpkg(remove))
        if files:
            self._dpkg("--unpack", *map(str, files))
        self._dpkg("--configure", "--pending")

    def mark(self, how: str, names: list[str]) -> None:
        self._apt.mark(how, names)

    def read_file(self, path: str) -> str | None:
        return self._at(path).read_text(errors="replace") if self._at(path).exists() else None

    def write_file(self, path: str, text: str | None) -> None:
        if text is None:
            remove_durably(self._at(path))
        else:
            self._at(path).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._at(path), text)

    def boot(self) -> Boot:
        kernel = _text(self._host_root / "proc/sys/kernel/osrelease")
        entry = re.search(r"^\s*linux\s+\S*/vmlinuz-(\S+)", _text(self._at("/boot/grub/grub.cfg")), re.M)
        return Boot(
            id=_text(self._at("/proc/sys/kernel/random/boot_id")),
            kernel=kernel,
            next_kernel=entry[1] if entry else kernel,
            driver=module_version(_text(self._host_root / "proc/driver/nvidia/version")),
        )

    def module_of(self, kernel: str) -> str | None:
        found = run("modinfo", "-k", kernel, "-F", "version", "nvidia")
        return module_version(found.output) if found.worked else None

    def build_module(self, kernel: str) -> None:
        """Whether it worked is read from the module: a prebuilt driver has no DKMS."""
        run("env", "dkms", "autoinstall", "-k", kernel)

    def update_initramfs(self, kernel: str) -> None:
        checked(run("update-initramfs", "-u", "-k", kernel), "update-initramfs", "Is /boot full?")

    def update_grub(self) -> None:
        checked(run("update-grub"), "update-grub")

    def sync(self) -> None:
        """What packages' scripts wrote, such as modules, is otherwise lost in a power cut."""
        checked(run("sync", "--file-system", *map(str, map(self._at, ("/usr", "/boot", "/var")))), "sync")

    def refresh_containers(self) -> None:
        """What a boot would do. The roles that follow check the results, and know about dead cards."""
        run("systemctl", "restart", "nvidia-cdi-refresh.service")
        run("systemctl", "try-restart", "rackwright-dcgm-exporter.service")

    def ready_slots(self) -> list[str]:
        ready = self._at("/run/rackwright-models/ready")
        return sorted(each.name for each in ready.glob("*") if each.name.isdecimal())

    def resting_slots(self) -> list[str]:
        return [each.stem for each in self._at("/run/rackwright-serving").glob("[0-9]*.resting")]

    def replicas_json(self) -> str:
        return run("env", "/opt/rackwright/current/bin/rackwright-serving", "status", "--json").output

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def _at(self, path: str) -> Path:
        return self._apt.root / path.lstrip("/")

    def _dpkg(self, *words: str) -> None:
        checked(self._apt.in_turn("dpkg", *_FORCE, *words), f"`dpkg {words[0]}`")

    def _for_dpkg(self, names: Collection[str]) -> list[str]:
        """To dpkg, a bare name is ambiguous where another architecture's package is installed too."""
        foreign = {name.partition(":")[0] for name in self._apt.packages() if ":" in name}
        return [f"{name}:{self._apt.architecture}" if name in foreign else name for name in names]


def _text(path: Path) -> str:
    return read_if_present(path).decode(errors="replace").strip()
