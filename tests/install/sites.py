"""A site whose every address is a loopback port that the test holds."""

import hashlib
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from rackwright.install.assembly import assemble
from rackwright.install.inventory import read_order
from rackwright.install.run import install
from tests.install.ami import PASSWORD, AmiBmc
from tests.install.machines import OS_DISK, Machine, reserved_port, run, write

CHECKOUT = Path(__file__).resolve().parents[2]
CONTROL, NODE = "control.example.invalid", "node01.example.invalid"


class Site(ExitStack):
    def __init__(self, folder, iso, certificate):
        super().__init__()
        self.folder, self.certificate = folder, certificate
        self.known_hosts = known_hosts = folder / "known_hosts"
        self.images = folder / "inventory/.install"
        (folder / "inventory").mkdir()
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "id")
        self.key = (folder / "id.pub").read_text().strip()
        self.media_address, self.media_port = self._media_endpoint()
        self.hosts, self.machines, self.bmcs = {}, {}, {}
        self.shared = {
            "ansible_host": "127.0.0.1",
            "ansible_user": "ops",
            "ansible_ssh_private_key_file": str(folder / "id"),
            "ansible_ssh_common_args": f"-F none -oIdentityAgent=none -oUserKnownHostsFile={known_hosts}",
            "power_controller_port": self.enter_context(reserved_port()).getsockname()[1],
            "install_os_iso": str(iso),
            "install_os_iso_sha256": hashlib.sha256(iso.read_bytes()).hexdigest(),
            "install_os_bmc_password": PASSWORD,
            "install_os_bmc_fingerprint": certificate[2],
            "install_os_bmc_timeout_seconds": 20,
            "install_os_media_address": self.media_address,
            "install_os_media_port": 0 if self.media_port == 443 else self.media_port,
            "install_os_media_settle_seconds": 1,
            "install_os_timeout_seconds": 30,
            "install_os_boot_timeout_seconds": 30,
        }
        self.control = self.add(CONTROL, {"ID_SERIAL": "Example_CONTROL01", "ID_SERIAL_SHORT": "CONTROL01"})
        self.machine, self.bmc = self.add(NODE, OS_DISK), self.bmcs[NODE]
        self.node = self.hosts[NODE]

    def add(self, name, disk):
        machine = self.machines[name] = self.enter_context(closing(Machine(self.folder / name)))
        machine.disks = [machine.disks[0], disk]
        self.bmcs[name] = self.enter_context(closing(AmiBmc(machine, self.certificate, self.media_port)))
        self.hosts[name] = {
            "ansible_port": machine.port,
            "install_os_disk_serial": disk["ID_SERIAL_SHORT"],
            "install_os_bmc": self.bmcs[name].address,
        }
        return machine

    def give_system(self, name, *files):
        line = self.machines[name].give_system("ops", self.key, *files)
        self.bmcs[name].power = "On"
        with self.known_hosts.open("a") as file:
            file.write(line)
        return line

    def order(self, nodes=NODE, **consent):
        extra = {f"install_os_{name}": value for name, value in ({"nodes": nodes} | consent).items()}
        base = self.shared | {"inventory_dir": str(self.folder / "inventory")}
        hostvars = {name: base | own | extra for name, own in self.hosts.items()}
        groups = {"control": [CONTROL], "gpu_nodes": [name for name in self.hosts if name != CONTROL]}
        return read_order(groups, hostvars, list(self.hosts), list(extra)), hostvars

    def install(self, name=NODE, **options):
        (outcome,) = self.install_all([name], **options)
        return outcome

    def install_all(self, names, *, check=False, **consent):
        """As the action does it. The site is a new one unless the test says otherwise."""
        order, hostvars = self.order(names, **{"no_controller": True} | consent)
        return install(assemble(order, hostvars, print, check), order.run)

    def start_playbook(self, *arguments):
        nodes = {name: own for name, own in self.hosts.items() if name != CONTROL}
        groups = {"control": {"hosts": {CONTROL: self.hosts[CONTROL]}}, "gpu_nodes": {"hosts": nodes}}
        write(self.folder / "inventory/hosts.json", json.dumps(groups | {"all": {"vars": self.shared}}))
        program = Path(sys.executable).with_name("ansible-playbook")
        settings = {"ANSIBLE_HOME": self.folder / "ansible", "ANSIBLE_LOG_PATH": self.folder / "ansible.log"}
        return subprocess.Popen(
            [program, "playbooks/install_os.yml", "-i", self.folder / "inventory", *arguments],
            cwd=CHECKOUT,
            env=os.environ | settings | {"LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def playbook(self, *arguments):
        """Its status, and its output with single spaces."""
        process = self.start_playbook(*arguments)
        output = process.communicate(timeout=180)[0]
        print(output)
        return process.returncode, " ".join(output.split())

    def is_tidy(self):
        """No image is left on disk or in a drive, and none is served."""
        with socket.socket() as probe:
            served = probe.connect_ex((self.media_address, self.media_port)) == 0
        return not (
            served or list(self.images.rglob("*.iso")) or any(bmc.media for bmc in self.bmcs.values())
        )

    def _media_endpoint(self):
        """Port 443 where the tests may bind it, at a loopback address of this process's own."""
        address = f"127.6.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"
        with suppress(OSError), socket.create_server((address, 443)):
            return address, 443
        return self.enter_context(reserved_port()).getsockname()
