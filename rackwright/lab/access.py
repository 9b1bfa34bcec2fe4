"""SSH into the sealed lab: through a proxy command, with every host key known in advance."""

import subprocess
import time
from pathlib import Path

from rackwright.lab import layout, network
from rackwright.lab.commands import LabError, run, write
from rackwright.lab.machine import Machine, all_machines

_KNOWN_HOSTS = layout.STATE / "known_hosts"
_BOOT_SECONDS = 120


def create_key(path: Path) -> None:
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path)


def write_ssh_config() -> None:
    machines = all_machines()
    keys = [f"{each.host_name} {(each.folder / 'host_key.pub').read_text()}" for each in machines]
    write(_KNOWN_HOSTS, "".join(keys))
    enter_lab = " ".join(network.inside(network.HUB))
    hosts = [
        f"Host {each.host_name}\n"
        f"  ProxyCommand {enter_lab} socat STDIO TCP:{network.address(each.number)}:22\n"
        for each in machines
    ]
    everyone = (
        f"Host *\n  User {layout.LOGIN}\n  IdentityFile {layout.SSH_KEY}\n  IdentitiesOnly yes\n"
        f"  UserKnownHostsFile {_KNOWN_HOSTS}\n  StrictHostKeyChecking yes\n"
        "  Ciphers ^aes128-gcm@openssh.com\n"  # in hardware, so the wheels cost far less to send
    )
    write(layout.SSH_CONFIG, "".join([*hosts, everyone]))


def ssh_command(machine: Machine) -> list[str]:
    return ["ssh", "-F", str(layout.SSH_CONFIG), machine.host_name]


def wait_until_booted(machine: Machine) -> None:
    deadline = time.monotonic() + _BOOT_SECONDS
    probe = [*ssh_command(machine), "sudo systemctl is-system-running --wait; true"]
    while subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True).returncode:
        time.sleep(0.3)
        if time.monotonic() > deadline or not network.process_ids(machine.namespace):
            console = machine.console_log.read_text(errors="replace").splitlines()[-15:]
            raise LabError("\n  ".join([f"{machine.name} did not boot. Its console ends with:", *console]))
