"""A Debian system in a folder: the real apt and dpkg, with a database and a repository of its own."""

import hashlib
import os
import subprocess
import sys
from contextlib import contextmanager

HOLDER = "import fcntl, sys; fcntl.lockf(file := open(sys.argv[1], 'w'), fcntl.LOCK_EX); print(); input()"
FOLDERS = (
    *("var/lib/dpkg/updates", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial", "var/log/apt"),
    *("etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/apt/sources.list.d", "run", "repository"),
)


class Debian:
    def __init__(self, root, monkeypatch):
        self.root = root
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True)
        (root / "var/lib/dpkg/status").touch()
        (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] copy:{root}/repository ./\n")
        (root / "apt.conf").write_text(
            f'Dir "{root}/"; Dir::State::status "{root}/var/lib/dpkg/status"; APT::Sandbox::User "";\n'
            f'DPkg::Options {{ "--root={root}"; }};\n'
        )
        (root / ".dpkg.cfg").write_text(f"log {root}/var/log/dpkg.log\nforce-unsafe-io\n")
        monkeypatch.setenv("HOME", str(root))
        monkeypatch.setenv("APT_CONFIG", str(root / "apt.conf"))
        monkeypatch.setenv("DPKG_ROOT", str(root))
        monkeypatch.setenv("DPKG_ADMINDIR", str(root / "var/lib/dpkg"))
        monkeypatch.setenv("DPKG_FORCE", "script-chrootless,not-root,downgrade")
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin:/sbin")
        self.index = {}
        self._publish()

    def offer(self, name, version="1", fields="", **scripts):
        """Builds a package into the repository, and returns its file."""
        source = self.root / "sources" / f"{name}_{version}"
        (source / "DEBIAN").mkdir(parents=True, mode=0o755)
        (source / name).write_text(version)
        control = (
            f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: none\nDescription: none\n"
        )
        control += f"{fields}\n" if fields else ""
        (source / "DEBIAN/control").write_text(control)
        for script, text in scripts.items():
            (source / "DEBIAN" / script).write_text(
                f"{text}\n" if script == "triggers" else f"#!/bin/sh\n{text}\n"
            )
            (source / "DEBIAN" / script).chmod(0o755)
        file = self.root / "repository" / f"{name}_{version}_all.deb"
        subprocess.run(["dpkg-deb", "-Znone", "--build", source, file], check=True, capture_output=True)
        data = file.read_bytes()
        checksum = hashlib.sha256(data).hexdigest()
        self.index[file] = f"{control}Filename: ./{file.name}\nSize: {len(data)}\nSHA256: {checksum}\n"
        self._publish()
        return file

    def withdraw(self, file):
        del self.index[file]
        self._publish()

    def _publish(self):
        (self.root / "repository/Packages").write_text("\n".join(self.index.values()))

    def dpkg(self, *arguments):
        subprocess.run(["dpkg", *arguments], capture_output=True)

    def hold(self, *names):
        subprocess.run(["dpkg", "--set-selections"], input="".join(f"{n} hold\n" for n in names), text=True)

    def state(self):
        fields = "--showformat=${Package}\t${db:Status-Abbrev} ${Version}\n"
        listing = subprocess.run(["dpkg-query", "--show", fields], capture_output=True, text=True).stdout
        return {
            name: " ".join(rest.split()) for name, rest in (line.split("\t") for line in listing.splitlines())
        }

    @contextmanager
    def locked(self, lock):
        command = [sys.executable, "-Suc", HOLDER, self.root / lock]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as holder:
            holder.stdout.readline()
            yield holder


def kills_dpkg_once(name):
    """A package's script that stands for a power cut."""
    return f'[ -e "$DPKG_ROOT/{name}.cut" ] || {{ : >"$DPKG_ROOT/{name}.cut"; kill -9 $PPID; }}'
