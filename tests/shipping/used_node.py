"""A node's files under a temporary folder, with made-up credentials. Only ssh-keygen really runs on it."""

import os
import re
from dataclasses import dataclass, field

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from rackwright.shipping.node.machine import Machine
from rackwright.shipping.records import SiteMarks

TOKEN = "made-up-hub-token"
MARKS = SiteMarks(
    addresses=["control", "control.site.invalid", "mirror.site.invalid"],
    secrets={TOKEN: "serving_hub_token"},
    public_domains=["public.invalid"],
)
PUBLIC_SOURCE = "Types: deb\nURIs: http://archive.public.invalid/\nSuites: stable\n"


def public_key():
    key = ed25519.Ed25519PrivateKey.generate().public_key()
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def private_key():
    forms = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return ed25519.Ed25519PrivateKey.generate().private_bytes(*forms).decode()


SITES_KEY = public_key()
INSTALLED = {
    "/etc/passwd": f"root:x:0:0::/root:/bin/sh\nadmin:x:{os.getuid()}:{os.getgid()}::/home/admin:/bin/sh\n",
    "/etc/shadow": "root:*:1::::::\nadmin:$6$made-up:1::::::\n",
    "/etc/hostname": "node05\n",
    "/etc/machine-id": "0" * 32,
    "/etc/hosts": "127.0.0.1 localhost node05\n",
    "/etc/ssh/ssh_host_ed25519_key": private_key(),
    "/etc/ssh/ssh_host_ed25519_key.pub": public_key(),
    "/etc/apt/sources.list.d/own.sources": PUBLIC_SOURCE,
    "/etc/systemd/system/rackwright-shipped-limit.service": "[Service]\n",
    "/home/admin/.ssh/authorized_keys": f"{SITES_KEY} ops\n",
    "/usr/share/doc/apt/examples/own.sources": PUBLIC_SOURCE,
}


@dataclass(frozen=True)
class UsedNode(Machine):
    commands: list = field(default_factory=list)
    images: list = field(default_factory=list)
    broken: set = field(default_factory=set)

    def put(self, files):
        for place, text in files.items():
            self.path(place).parent.mkdir(parents=True, exist_ok=True)
            self.path(place).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    def ask(self, *command):
        self.commands.append(command)
        if command[0] in self.broken:
            return False, "It broke."
        match command:
            case ("ssh-keygen", *_):
                return super().ask(*command)
            case ("usermod", _, name):
                self.put({"/etc/shadow": re.sub(f"{name}:[^:]*", f"{name}:*", self.read("/etc/shadow"))})
            case ("docker", "images", *_):
                return True, "\n".join(f"{each.replace(':', ' ')} <none>" for each in self.images)
            case ("docker", "rmi", image):
                self.images.remove(image)
        return True, ""


def used_node(root, files=(), keep=()):
    return UsedNode(root, "admin", keep).put(INSTALLED | dict(files))
