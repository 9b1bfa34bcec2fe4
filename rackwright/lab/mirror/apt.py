"""Building Debian packages, and flat repositories of them."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rackwright.lab.commands import run, write

PUBLIC_KEY = "key.asc"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    depends: Sequence[str] = ()
    supersedes: Sequence[str] = ()
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    after_install: str = ""
    before_removal: str = ""  # also before another version replaces this one
    after_removal: str = ""

    @property
    def file_name(self) -> str:
        return f"{self.name}_{self.version}_all.deb"

    @property
    def exactly(self) -> str:
        """A dependency on this very version."""
        return f"{self.name} (= {self.version})"


def build_repository(folder: Path, packages: Iterable[Package], keyring: Path) -> None:
    """Add these packages to those already in `folder`, then index and sign it."""
    folder.mkdir(parents=True, exist_ok=True)
    for package in packages:
        _build_package(package, folder)
    only_sha256 = ("--no-md5", "--no-sha1", "--no-sha512")  # apt works out every hash that is listed
    write(folder / "Packages", run("apt-ftparchive", *only_sha256, "packages", ".", cwd=folder))
    release = run("apt-ftparchive", "release", ".", cwd=folder)
    write(folder / "InRelease", run("gpg", "--homedir", keyring, "--batch", "--clearsign", stdin=release))
    write(folder / PUBLIC_KEY, run("gpg", "--homedir", keyring, "--armor", "--export"))


def create_signing_key(keyring: Path) -> None:
    new_key = ("--quick-generate-key", "Rackwright lab", "ed25519", "sign", "never")
    run("gpg", "--homedir", keyring, "--batch", "--passphrase", "", *new_key)


def _build_package(package: Package, folder: Path) -> None:
    fields = {
        "Package": package.name,
        "Version": package.version,
        "Architecture": "all",
        "Maintainer": "Rackwright lab",
        "Depends": ", ".join(package.depends),
        "Conflicts": ", ".join(package.supersedes),
        "Replaces": ", ".join(package.supersedes),
        "Description": "stand-in for the Rackwright lab",
    }
    scripts = {
        "postinst": ("configure", package.after_install),
        "prerm": ("remove|upgrade|deconfigure", package.before_removal),
        "postrm": ("remove", package.after_removal),
    }
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        write(tree / "DEBIAN/control", "".join(f"{key}: {text}\n" for key, text in fields.items() if text))
        for name, (events, body) in scripts.items():
            if body:
                script = f'#!/bin/sh -e\ncase "$1" in {events}) ;; *) exit 0 ;; esac\n{body}\n'
                write(tree / "DEBIAN" / name, script, 0o755)
        for path, content in package.files.items():
            write(tree / path.lstrip("/"), content, 0o755 if "bin/" in path else 0o644)
        run("dpkg-deb", "--build", "-Znone", tree, folder / package.file_name)
