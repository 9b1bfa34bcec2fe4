"""A bare machine on loopback: a tiny ISO, a stand-in for Ubuntu's installer, and an SSH server.

The stand-in runs the image's own early and late commands, on folders. It writes no disk and boots nothing.
"""

import fnmatch
import hashlib
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import paramiko
import yaml

OS_DISK = {"ID_SERIAL": "Example_SSD_1TB_S6Z1NX0W100001_1", "ID_SERIAL_SHORT": "S6Z1NX0W100001"}
MODEL_DISK = {"ID_SERIAL": "Example_SSD_8TB_S6Z1NX0W1000012_1", "ID_SERIAL_SHORT": "S6Z1NX0W1000012"}
# What `xorriso -report_el_torito as_mkisofs` prints for Ubuntu's.
UBUNTUS_LAYOUT = """--grub2-mbr mbr --protective-msdos-label -partition_cyl_align off -partition_offset 16
--mbr-force-bootable -append_partition 2 28732ac11ff8d211ba4b00a0c93ec93b efi -appended_part_as_gpt
-iso_mbr_part_type a2a0d0ebe5b9334487c068b6b72699c7 -c /boot.catalog -b /boot/grub/i386-pc/eltorito.img
-no-emul-boot -boot-load-size 4 -boot-info-table --grub2-boot-info -eltorito-alt-boot
-e --interval:appended_partition_2:all:: -no-emul-boot"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, check=True, **options).stdout


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def build_iso(folder, label="Ubuntu-Server 24.04.4 LTS amd64"):
    noise = random.Random(0).randbytes
    files = {
        "boot/grub/grub.cfg": b"menuentry 'Try or Install Ubuntu Server' {\n\tlinux /casper/vmlinuz ---\n}\n",
        "casper/vmlinuz": noise(100_000),
        "casper/initrd": noise(100_000),
    }
    sums = "".join(f"{hashlib.md5(content).hexdigest()}  ./{name}\n" for name, content in files.items())
    for name, content in (
        files | {"md5sum.txt": sums, "boot/grub/i386-pc/eltorito.img": noise(30_000)}
    ).items():
        write(folder / "tree" / name, content)
    write(folder / "mbr", noise(432).ljust(32768, b"\0"))
    write(folder / "efi", noise(102_400))
    options = ["-r", "-J", "-V", label, "-o", "ubuntu.iso", *UBUNTUS_LAYOUT.split()]
    run("xorriso", "-as", "mkisofs", *options, "tree", cwd=folder)
    return folder / "ubuntu.iso"


def unpack(iso, folder):
    run("xorriso", "-osirrox", "on", "-indev", iso, "-extract", "/", folder)
    run("chmod", "-R", "u+w", folder)
    return folder


def reserved_port():
    """Refuses connections, and no stranger can take it."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


class Machine(paramiko.ServerInterface):
    def __init__(self, folder, disks=(MODEL_DISK, OS_DISK)):
        self.folder, self.disks = folder, disks
        self.root = folder / "target"
        self.volume_group = ["/dev/nvme1n1p2"]
        self.erased, self.console = [], ""
        self.label = self.config = None  # of its /boot, and as the installer last read it
        self.login = None  # the user and their keys, once it has a system
        self.is_up = False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.transports = []
        threading.Thread(target=self._accept, daemon=True).start()

    def give_system(self, user, key, *files):
        """One that Rackwright did not install. Returns its line for known_hosts."""
        path = self.root / "etc/ssh/ssh_host_ed25519_key"
        path.parent.mkdir(parents=True)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path)
        for name in files:
            write(self.root / name, "")
        self.login, self.is_up = (user, [key]), True
        return f"[127.0.0.1]:{self.port} {path.with_suffix('.pub').read_text().strip()}\n"

    def boot_disk(self):
        self.is_up = self.login is not None

    def boot_image(self, iso):
        """Whether the installer ran to its end, and powered off."""
        self.is_up = False
        shutil.rmtree(self.folder / "cdrom", ignore_errors=True)
        self.folder.mkdir(exist_ok=True)
        cdrom = unpack(iso, self.folder / "cdrom")
        run("md5sum", "--check", "md5sum.txt", cwd=cdrom)
        assert re.search(
            r"linux /casper/vmlinuz .*\bautoinstall\b", (cdrom / "boot/grub/grub.cfg").read_text()
        )
        path = write(self.folder / "autoinstall.yaml", (cdrom / "autoinstall.yaml").read_bytes())
        if not all(map(self._command, yaml.safe_load(path.read_text())["autoinstall"]["early-commands"])):
            return False
        self.config = config = yaml.safe_load(path.read_text())["autoinstall"]
        pattern = config["storage"]["layout"]["match"]["serial"]
        self.erased.append(
            next(d["ID_SERIAL"] for d in self.disks if fnmatch.fnmatchcase(d["ID_SERIAL"], pattern))
        )
        shutil.rmtree(self.root, ignore_errors=True)
        for name in ("etc/ssh", "etc/sudoers.d"):
            (self.root / name).mkdir(parents=True)
        assert all(map(self._command, config["late-commands"])), self.console
        assert config["user-data"]["ssh_deletekeys"] is False, "cloud-init would replace the host key"
        self.label = (self.folder / "label").read_text().strip()
        assert len(self.label) <= 16, "e2label would cut it"
        self.login = config["identity"]["username"], config["ssh"]["authorized-keys"]
        return config["shutdown"] == "poweroff"

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        for transport in self.transports:
            transport.close()

    def _command(self, command):
        """Its PATH holds nothing that could touch a device."""
        programs = {
            "udevadm": f'[ "$1" = settle ] || printf %s {shlex.quote(self._udev_database())}',
            "pvs": f"printf '  %s one-group\\n' {' '.join(self.volume_group)}",
            "findmnt": "echo boot-partition",
            "e2label": f'[ "$1" = boot-partition ] && echo "$2" >{self.folder}/label',
            "python3": f'exec {sys.executable} -S "$@"',
            "install": f'exec {shutil.which("install")} "$@"',
        }
        for name, body in programs.items():
            write(self.folder / "bin" / name, f"#!/bin/sh\n{body}\n").chmod(0o755)
        line = command if isinstance(command, str) else shlex.join(command)
        line = re.sub(r" /(cdrom|target|autoinstall\.yaml)", rf" {self.folder}/\1", line)
        environment = {"PATH": str(self.folder / "bin")}
        result = subprocess.run(["/bin/sh", "-c", line], env=environment, capture_output=True, text=True)
        self.console += result.stdout + result.stderr
        return result.returncode == 0

    def _udev_database(self):
        devices = []
        for number, disk in enumerate(self.disks):
            path, part = f"/devices/nvme/nvme{number}n1", f"nvme{number}n1p2"
            label = {"ID_FS_LABEL": self.label} if disk["ID_SERIAL"] in self.erased else {}
            devices += [
                disk | {"DEVTYPE": "disk", "DEVPATH": path},
                disk
                | {"DEVTYPE": "partition", "DEVPATH": f"{path}/{part}", "DEVNAME": f"/dev/{part}"}
                | label,
            ]
        devices.append({"SUBSYSTEM": "net", "INTERFACE": "example0", "DEVPATH": "/devices/net/example0"})
        return "\n".join(
            f"P: {each['DEVPATH']}\n" + "".join(f"E: {key}={value}\n" for key, value in each.items())
            for each in devices
        )

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                if not self.is_up:
                    connection.close()
                    continue
                transport = paramiko.Transport(connection)
                transport.add_server_key(
                    paramiko.Ed25519Key(filename=self.root / "etc/ssh/ssh_host_ed25519_key")
                )
                transport.start_server(threading.Event(), self)
                self.transports.append(transport)

    def get_allowed_auths(self, username):
        return "publickey"

    def check_auth_publickey(self, username, key):
        user, keys = self.login
        known = username == user and key.get_base64() in (line.split()[1] for line in keys)
        return paramiko.AUTH_SUCCESSFUL if known else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        """Runs it with this machine's folder as the root of every path."""
        if not (boot_id := self.root / "proc/sys/kernel/random/boot_id").exists():
            write(boot_id, f"boot-{self.port}\n")
        line = command.decode().replace(" /", f" {self.root}/")
        result = subprocess.run(["sh", "-c", line], capture_output=True)
        channel.sendall(result.stdout.replace(os.fsencode(self.root), b""))
        channel.send_exit_status(result.returncode)
        threading.Timer(0.1, channel.close).start()  # after the request's own answer
        return True
