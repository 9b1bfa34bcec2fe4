"""A real upsd and dummy-ups on loopback."""

import getpass
import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.power.rig import eventually

_PROGRAMS = Path("/lib/nut")


class NutServer:
    def __init__(self, folder, values, address="127.0.0.1", inside=()):
        """`inside` goes before each command, to run it in another namespace."""
        if not (_PROGRAMS / "upsd").exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("needs NUT: apt-get install nut-server")
        self.folder, self._changes, self._running, self._inside = folder, 0, [], inside
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        (folder / "ups.conf").write_text("pollinterval = 1\n[ups]\ndriver = dummy-ups\nport = ups.dev\n")
        (folder / "upsd.conf").write_text(f"LISTEN {address} {self.port}\n")
        (folder / "upsd.users").touch()
        self.show(values)

    def start(self):
        self.driver = self._start("dummy-ups", "-a", "ups")
        eventually((self.folder / "dummy-ups-ups").exists)
        self._start("upsd")

    def show(self, values):
        self._changes += 1
        new = self.folder / "ups.new"
        new.write_text("".join(f"{name}: {value}\n" for name, value in values.items()))
        os.utime(new, (self._changes, self._changes))  # the driver reads it again when its time differs
        new.replace(self.folder / "ups.dev")

    def close(self):
        for process in self._running:
            process.kill()
            process.wait()

    def _start(self, program, *arguments):
        folders = dict.fromkeys(("NUT_CONFPATH", "NUT_STATEPATH", "NUT_ALTPIDPATH"), str(self.folder))
        command = [*self._inside, _PROGRAMS / program, *arguments, "-F", "-u", getpass.getuser()]
        self._running.append(subprocess.Popen(command, env=os.environ | folders))
        return self._running[-1]
