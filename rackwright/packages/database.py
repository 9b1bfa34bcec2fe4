"""What dpkg knows of each package, and which NVIDIA driver a package or a module belongs to."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

FIELDS = "${db:Status-Abbrev}\t${Package}:${Architecture}\t${Version}\n"

_ROW = re.compile(r"^(\w\w[ R]?)\t(\S+)\t(\S*)$", re.MULTILINE)  # warnings come on the same stream
# By name and version together, which leaves out the container toolkit and CUDA's libraries.
# Not libxnvctrl, which works with any driver, and of which Slurm may bring the distribution's.
_DRIVER_NAME = re.compile(r".*nvidia|cuda-drivers|libcuda|libnv")
_DRIVER_VERSION = re.compile(r"(?:\d+:)?(\d{3}\.\d+(?:\.\d+)?)-")
_MODULE_VERSION = re.compile(r"\b\d{3}\.\d+(?:\.\d+)?\b")


class Package(NamedTuple):
    name: str
    version: str
    status: str  # the three letters of `dpkg -l`: what is wanted, what is so, and R for "reinstall"

    @property
    def held(self) -> bool:
        return self.status[0] == "h"

    @property
    def leaving(self) -> bool:
        return self.status[0] in "rp"

    @property
    def unfinished(self) -> bool:
        return self.status[1] != "i" or self.must_reinstall

    @property
    def must_reinstall(self) -> bool:
        return self.status[2:] == "R"

    @property
    def lacks_files(self) -> bool:
        return self.status[1] == "H" or self.must_reinstall

    @property
    def driver(self) -> str | None:
        return driver_version(self.name, self.version)


Packages = Mapping[str, Package]


def driver_version(name: str, version: str) -> str | None:
    """The NVIDIA driver of which this package is a part, if it is of any."""
    found = _DRIVER_VERSION.match(version) if _DRIVER_NAME.match(name) else None
    return found[1] if found else None


def module_version(text: str) -> str | None:
    """Reads modinfo's answer, and the banners of the open and the proprietary module."""
    found = _MODULE_VERSION.search(text.partition("\n")[0])
    return found.group() if found else None


def short_name(name: str, native_architecture: str) -> str:
    return name.removesuffix(":all").removesuffix(f":{native_architecture}")


def parse_packages(listing: str, native_architecture: str) -> Packages:
    """Those of which more than settings is on the disk."""
    rows = _ROW.findall(listing)
    found = (
        Package(short_name(name, native_architecture), version, status) for status, name, version in rows
    )
    return {each.name: each for each in found if each.status[1] not in "nc" or each.must_reinstall}


def unfinished(packages: Packages) -> list[Package]:
    return [each for each in packages.values() if each.unfinished]


def name_of(wanted: str) -> str:
    return wanted.partition("=")[0]


def missing(packages: Packages, wanted: Iterable[str]) -> list[str]:
    """Of these names, or NAME=VERSION, those that are not installed."""
    whole = [each for each in packages.values() if not each.unfinished]
    present = {each.name for each in whole} | {f"{each.name}={each.version}" for each in whole}
    return [each for each in wanted if each not in present]


def names_text(names: Iterable[str], most: int = 6) -> str:
    listed = sorted(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if listed[most:] else "")
