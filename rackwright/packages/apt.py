"""Running apt and dpkg: unattended, and only while nobody else does."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from .database import FIELDS, Packages, parse_packages
from .errors import PackageError
from .guard import DryRun, parse_dry_run
from .locks import Patience, met_a_lock

FRESH_SECONDS = 600
_COMPLAINT_CHARACTERS = 300
_RUN_IT = "Run it on the machine to see more."
KEEP_SETTINGS = ("--force-confdef", "--force-confold")
_APT_GET = (
    *("apt-get", "--yes", "--quiet", "--no-install-recommends", "--option=Dpkg::Use-Pty=false"),
    *("--option=APT::Get::AutomaticRemove=false", "--option=APT::Cmd::Pattern-Only=true"),
    *(f"--option=Dpkg::Options::={each}" for each in KEEP_SETTINGS),
)
_UNATTENDED = {
    "LC_ALL": "C",
    "DEBIAN_FRONTEND": "noninteractive",
    "APT_LISTCHANGES_FRONTEND": "none",
    "NEEDRESTART_SUSPEND": "1",  # or Ubuntu restarts other people's services after each install
}
_PLACES = {
    "status": "Dir::State::status/f",
    "lists": "Dir::State::lists/d",
    "archives": "Dir::Cache::archives/d",
    "settings": "Dir::Etc/d",
    "root": "Dir/d",
}


class Outcome(NamedTuple):
    worked: bool
    output: str

    @property
    def complaint(self) -> str:
        """From the first error on. What a package's script said stands on the line before dpkg's."""
        text = re.sub(r"//[^/\s]*@", "//", self.output)
        first = re.search(
            r"^(E: |(.*\n)?dpkg: (error|dependency)|.* unmet dependencies:)", text, re.MULTILINE
        )
        said = text[first.start() :] if first else text[-_COMPLAINT_CHARACTERS:]
        return " ".join(said.split())[:_COMPLAINT_CHARACTERS].rstrip(".")


def run(*command: str, folder: str | None = None) -> Outcome:
    """Into a file, since a daemon that a package starts would keep a pipe open for ever."""
    path = f"{os.environ.get('PATH', '/usr/bin:/bin')}:/usr/sbin:/sbin"
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        environment = os.environ | _UNATTENDED | {"PATH": path}
        ended = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, cwd=folder
        )
        log.seek(0)
        return Outcome(ended.returncode == 0, log.read())


def checked(outcome: Outcome, what: str, cure: str = "") -> str:
    if not outcome.worked:
        raise PackageError(f"{what} failed: {outcome.complaint}. {cure}".rstrip())
    return outcome.output


class Apt:
    def __init__(self, wait_seconds: float) -> None:
        asked = run("apt-config", "shell", *(word for pair in _PLACES.items() for word in pair))
        answers = re.findall(r"^(\w+)='(.*)'$", checked(asked, "`apt-config dump`", _RUN_IT), re.MULTILINE)
        places = {name: Path(path) for name, path in answers}
        self.root, self.archives, self._settings = places["root"], places["archives"], places["settings"]
        self._database = places["status"].parent
        self._updated = self.root / "run/rackwright-apt-lists"
        self.architecture = run("dpkg", "--print-architecture").output.strip()
        locks = [folder / "lock" for folder in (self._database, places["lists"], self.archives)]
        self.patience = Patience([self._database / "lock-frontend", *locks], wait_seconds)

    def packages(self) -> Packages:
        listing = checked(
            run("dpkg-query", "--show", f"--showformat={FIELDS}"), "`dpkg-query --show`", _RUN_IT
        )
        return parse_packages(listing, self.architecture)

    def was_interrupted(self) -> bool:
        return any(file.name.isdigit() for file in self._database.glob("updates/*"))

    def in_turn(self, *command: str) -> Outcome:
        """Someone may take a lock between our look and the command's start."""
        while True:
            self.patience.wait()
            outcome = run(*command)
            if outcome.worked or not met_a_lock(outcome.output):
                return outcome
            if self.patience.spent:
                self.patience.wait()
                return outcome
            self.patience.pause()

    def get(self, *arguments: str) -> Outcome:
        return self.in_turn(*_APT_GET, *arguments)

    def dry_run(self, *arguments: str) -> tuple[Outcome, DryRun]:
        outcome = self.get("--simulate", *arguments)
        return outcome, parse_dry_run(outcome.output, self.architecture)

    def download(self, wanted: str, folder: str) -> str | None:
        """The package's file, checked against the signed lists. This takes no lock."""
        worked = run(*_APT_GET, "download", wanted, folder=folder).worked
        return next((str(file) for file in Path(folder).glob("*.deb") if worked), None)

    def close_journal(self) -> None:
        """Apt refuses all work after an interrupted dpkg. This ends that, and runs no package's script."""
        if self.was_interrupted():
            checked(self.in_turn("dpkg", "--set-selections"), "`dpkg --configure --pending`", _RUN_IT)

    def mark(self, how: str, names: list[str]) -> None:
        if names:
            checked(self.in_turn("apt-mark", how, *names), f"`apt-mark {how} {names[0]}`", _RUN_IT)

    def lists_are_fresh(self) -> bool:
        """Whether we updated them a moment ago, with the same sources and settings."""
        if not self._updated.exists():
            return False
        updated = self._updated.stat().st_mtime
        sources = [*self._settings.glob("*"), *self._settings.glob("*.d/*")]
        return 0 <= time.time() - updated < FRESH_SECONDS and all(
            each.lstat().st_ctime < updated for each in sources
        )

    def update(self) -> Outcome:
        outcome = self.get("update", "--error-on=any")
        self._updated.unlink(missing_ok=True)
        if outcome.worked:
            self._updated.touch()
        return outcome
