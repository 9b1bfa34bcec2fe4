"""Apt with a state of its own, as another machine would see the repositories. It needs no root."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ansible.module_utils.urls import open_url

from qual.errors import InputError, UnavailableError
from rackwright.bundle.needs import Repository
from rackwright.bundle.tools import ToolError, run
from rackwright.packages.guard import parse_dry_run
from rackwright.urls import without_logins

# How this machine reaches the internet carries over. Its hooks, and its leave to skip signatures, do not.
_MACHINES_SETTING = re.compile(r"^Acquire::(?:https?::|Check-|ForceIPv|Retries).*", re.MULTILINE | re.I)
_OWN_FIELDS = ("Filename", "MD5sum", "SHA1", "SHA512", "Phased-Update-Percentage", "Description-md5")


@dataclass(frozen=True)
class Package:
    """A paragraph of a repository's signed index."""

    paragraph: str

    def __getitem__(self, field: str) -> str:
        found = re.search(rf"^{field}: *(.*)", self.paragraph, re.MULTILINE)
        return found[1].strip() if found else ""

    @property
    def exactly(self) -> str:
        return f"{self['Package']}={self['Version']}"

    def paragraph_for(self, file_name: str) -> str:
        kept = re.sub(rf"(?im)^({'|'.join(_OWN_FIELDS)}):.*\n", "", self.paragraph.strip() + "\n")
        return f"{kept}Filename: {file_name}\n\n"


class Apt:
    def __init__(self, state: Path, architecture: str, dpkg_status: Path | None) -> None:
        """`state` will hold the repositories' logins, so it must be private and no part of the bundle."""
        self._state, self._architecture = state, architecture
        for folder in ("lists/partial", "archives/partial", "empty"):
            (state / folder).mkdir(parents=True)
        shutil.copyfile(dpkg_status or "/dev/null", state / "status")
        settings = {
            "Dir::Etc::Main": "/dev/null",
            **{
                f"Dir::Etc::{name}Parts": state / "empty" for name in ("", "Source", "Preferences", "Trusted")
            },
            "Dir::Etc::Trusted": "/dev/null",
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::Preferences": state / "preferences",
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Log": state,
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",  # it matters only to root, whose private folder _apt cannot read
            "APT::Install-Recommends": "false",
            "APT::Get::Always-Include-Phased-Updates": "true",
            "Acquire::Languages": "none",
        }
        lines = [f'{name} "{value}";' for name, value in settings.items()]
        lines += _MACHINES_SETTING.findall(run("apt-config", "dump", "--no-empty"))
        (state / "apt.conf").write_text("\n".join(lines) + "\n")

    def _run(self, *command: str, cwd: Path | None = None) -> str:
        return run(*command, cwd=cwd, environment={"APT_CONFIG": str(self._state / "apt.conf")})

    def update(self, repositories: Iterable[Repository]) -> None:
        keys: dict[str, Path] = {}  # by address: apt refuses two keys for one
        lines = set()
        for repository in repositories:
            address, *suite = repository.url.split()
            if (address := address.rstrip("/")) not in keys:
                key = _read_key(repository.key)
                keys[address] = self._state / f"{len(keys)}.{'asc' if b'BEGIN PGP' in key else 'gpg'}"
                keys[address].write_bytes(key)
            lines.add(f"deb [signed-by={keys[address]}] {address}/ {' '.join(suite) or '/'}\n")
        (self._state / "sources.list").write_text("".join(sorted(lines)))
        try:
            self._run("apt-get", "update", "--error-on=any")
        except ToolError as error:
            raise UnavailableError(
                f"A repository could not be read, or its signature does not match its key: {error}. "
                "Check this machine's network, and the repository and key in the inventory."
            ) from None

    def names_matching(self, patterns: Sequence[str]) -> list[str]:
        listing = self._run("apt", "list", "-qq", "--", *patterns)
        return sorted({line.partition("/")[0] for line in listing.splitlines()})

    def closure(self, wanted: Sequence[str], preferences: str, recommends: bool = False) -> list[str]:
        """As NAME=VERSION. Raises ToolError."""
        (self._state / "preferences").write_text(preferences)
        plan = self._run(
            *("apt-get", "install", "--simulate", "--allow-downgrades", "--allow-change-held-packages"),
            *(f"--option=APT::Install-Recommends={recommends}", "--", *wanted),
        )
        return list(map("=".join, parse_dry_run(plan, self._architecture).installs.items()))

    def describe(self, exact_packages: Sequence[str]) -> list[Package]:
        listing = self._run("apt-cache", "show", "--", *exact_packages) if exact_packages else ""
        found: dict[str, Package] = {}
        for package in map(Package, listing.split("\n\n")):
            if package["SHA256"]:
                found.setdefault(package.exactly, package)
        if unknown := set(exact_packages) - found.keys():
            raise ToolError(f"the index gives no SHA256 for {', '.join(sorted(unknown))}")
        return [found[each] for each in exact_packages]

    def download(self, packages: Sequence[Package], folder: Path) -> None:
        """Apt checks each file against the signed index, and goes on with those that it had begun."""
        self._run("apt-get", "download", "--", *(each.exactly for each in packages), cwd=folder)


def mirrors_of_this_machine() -> dict[str, str]:
    """By the label of the archive, such as Ubuntu or Debian-Security."""
    listing = run("apt-get", "indextargets", "--format", "$(LABEL)\t$(REPO_URI)")
    rows = [line.partition("\t") for line in reversed(listing.splitlines())]
    return {label: address for label, _, address in rows if "://" in address}


def _read_key(place: str) -> bytes:
    if "://" not in place:
        try:
            return Path(place).expanduser().read_bytes()
        except OSError as error:
            raise InputError(
                f"{place}: {error.strerror}. Install the package with this archive's keyring, or name "
                "the key's file or URL in bundle_system_repositories."
            ) from None
    try:
        url = urlsplit(place)
        with open_url(
            url._replace(netloc=url.netloc.rpartition("@")[2]).geturl(),
            url_username=url.username and unquote(url.username),
            url_password=url.password and unquote(url.password),
            force_basic_auth=True,
            unredirected_headers=["Authorization"],
            timeout=60,
        ) as answer:
            return bytes(answer.read())
    except Exception as error:  # urllib has no one class for a bad address and a bad answer
        raise UnavailableError(
            without_logins(f"The key at {place} could not be fetched: {error}. ")
            + "Check this machine's network, and the key's address in the inventory."
        ) from None
