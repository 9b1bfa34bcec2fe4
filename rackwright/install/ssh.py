"""SSH with the settings that Ansible uses for a host, and the known_hosts file that these lead to."""

import os
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from qual.errors import InputError, UnavailableError
from rackwright.files import read_if_present
from rackwright.ssh_keys import unrestricted_key_lines

# Of Ansible's ssh connection.
SSH_OPTIONS = (
    *("host", "port", "remote_user", "private_key_file"),
    *("ssh_executable", "ssh_args", "ssh_common_args", "ssh_extra_args"),
)
_COMMAND_SECONDS = 45
# SSH takes an option's first value, so these come before the user's. A shared connection checks no key.
_OWN_OPTIONS = (
    *("BatchMode=yes", "ConnectTimeout=10", "ControlPath=none", "ControlMaster=no"),
    *("StrictHostKeyChecking=yes", "UpdateHostKeys=no", "CheckHostIP=no"),
)
_known_hosts_lock = threading.Lock()


class HostKey(NamedTuple):
    private: str
    public: str

    @classmethod
    def generate(cls) -> "HostKey":
        key = Ed25519PrivateKey.generate()
        private = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        )
        public = key.public_key().public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        )
        return cls(private.decode(), public.decode())


@dataclass(frozen=True)
class Login:
    name: str
    host: str
    arguments: Sequence[str] = ()
    program: str = "ssh"
    is_local: bool = False

    @classmethod
    def from_options(cls, name: str, options: Mapping[str, Any], is_local: bool) -> "Login":
        arguments = shlex.split(options["ssh_args"] or "")
        for flag, option in (("-p", "port"), ("-l", "remote_user"), ("-i", "private_key_file")):
            arguments += [flag, str(options[option])] if options[option] else []
        for option in ("ssh_common_args", "ssh_extra_args"):
            arguments += shlex.split(options[option] or "")
        return cls(name, str(options["host"] or name), arguments, options["ssh_executable"], is_local)

    @property
    def user(self) -> str:
        return self._config["user"][0]

    def run(self, command: str) -> str:
        return self._ssh([], [command])

    def check_host_key(self, key: str) -> None:
        """Raises unless a machine with this key, and no other, lets us in."""
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(f"{self._known_as} {key}\n")
            file.flush()
            only = [f'UserKnownHostsFile="{file.name}"', "GlobalKnownHostsFile=none", "VerifyHostKeyDNS=no"]
            self._ssh([f"-o{option}" for option in (*only, "HostKeyAlgorithms=ssh-ed25519")], ["true"])

    def public_keys(self) -> Iterator[str]:
        for identity in self._config.get("identityfile", []):
            with suppress(OSError, ValueError):
                path = Path(identity.removesuffix(".pub") + ".pub").expanduser()
                yield from unrestricted_key_lines(path.read_text(encoding="utf-8"))

    def require_known_hosts(self) -> Path:
        # `ssh -G` separates the files with spaces, and does not quote a space in a name.
        first = re.split(r" (?=[/~])", self._config.get("userknownhostsfile", ["none"])[0])[0]
        path = Path(first).expanduser().resolve()
        if first == "none" or (path.exists() and not (path.is_file() and os.access(path, os.W_OK))):
            raise InputError(
                f"{self.name}: SSH keeps its host keys in {first}, where the new key cannot be stored. "
                "Set UserKnownHostsFile, in its SSH settings, to a file that you can write."
            )
        return path

    def trust(self, key: str, *, alone: bool) -> None:
        """Adds the key beside the host's other keys, or in their place."""
        path = self.require_known_hosts()
        with _known_hosts_lock:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if alone and path.exists():
                # It finds hashed names too, and keeps the earlier file as .old.
                command = ["ssh-keygen", "-R", self._known_as, "-f", str(path)]
                if (result := _run(command)).returncode:
                    raise InputError(
                        f"The old key stays in {path}: {' '.join(result.stderr.split())} "
                        "Correct the file, and run again."
                    )
            ends_open = read_if_present(path)[-1:] not in (b"", b"\n")
            with path.open("a") as file:
                file.write("\n" * ends_open + f"{self._known_as} {key}\n")

    @property
    def _known_as(self) -> str:
        if alias := self._config.get("hostkeyalias"):
            return alias[0]
        host, port = self._config["hostname"][0], self._config["port"][0]
        return host if port == "22" else f"[{host}]:{port}"

    @cached_property
    def _config(self) -> dict[str, list[str]]:
        config: dict[str, list[str]] = {}
        for line in self._ssh(["-G"], []).splitlines():
            option, _, value = line.partition(" ")
            config.setdefault(option, []).append(value)
        return config

    def _ssh(self, first: Sequence[str], command: Sequence[str]) -> str:
        own = [f"-o{option}" for option in _OWN_OPTIONS]
        result = _run([self.program, *first, *own, *self.arguments, "--", self.host, *command])
        if result.returncode:
            said = result.stderr.strip().rpartition("\n")[2].strip().rstrip(".")
            raise UnavailableError(said or f"ssh ended with status {result.returncode}")
        return result.stdout


def _run(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, input="", capture_output=True, text=True, errors="replace", timeout=_COMMAND_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"{command[0]} got no answer in {_COMMAND_SECONDS} s") from None
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not installed. Install OpenSSH's client.") from None
