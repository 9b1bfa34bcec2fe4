"""What is still the site's on a node that has been cleared. It changes nothing."""

import re
from collections.abc import Iterator, Sequence

from rackwright.shipping.node import apt_sources, logins
from rackwright.shipping.node.clearing import LAYER_SOURCES, sites_images
from rackwright.shipping.node.machine import Machine, read
from rackwright.shipping.node.search import search, unsearched_disks
from rackwright.shipping.records import Inspection, SiteMarks, Trace

_NETWORK_SETTINGS = (
    *("/etc/netplan/*", "/etc/network/interfaces", "/etc/network/interfaces.d/*", "/etc/resolv.conf"),
    *("/etc/systemd/network/*", "/etc/cloud/cloud.cfg.d/*network*", "/var/lib/dhcp/*", "/var/lib/dhcpcd/*"),
)
_ADDRESS = re.compile(r"^[^#\n]*?\b(?!127\.)(\d+(\.\d+){3}|[\da-f]{4}:[\da-f]*:[\da-f:]+)", re.MULTILINE)
_OTHER_KEYS = r"^\s*(TrustedUserCAKeys|AuthorizedKeysCommand|AuthorizedKeysFile)\s+/"
# A file that has such a line is the site's, whatever it names.
_TELLING_LINES = {
    "/etc/fstab": (r"^[^#\s]+\s+\S+\s+(nfs4?|cifs|smb3|ceph)\s", "a NAS mount"),
    "/etc/environment": (r"^[^#\n]*_proxy=\S", "a proxy"),
    "/etc/systemd/system/docker.service.d/*": (r"^[^#\n]*_proxy=\S", "a proxy"),
    "/etc/ssh/sshd_config": (_OTHER_KEYS, "a way to log in"),
    "/etc/ssh/sshd_config.d/*": (_OTHER_KEYS, "a way to log in"),
    "/usr/local/share/ca-certificates/**/*": ("BEGIN CERTIFICATE", "a CA that the node trusts"),
}


def inspect(machine: Machine, marks: SiteMarks, buyer_keys: Sequence[str] = ()) -> Inspection:
    """With `buyer_keys`, the node has been handed over, and no other way in may be left."""
    traces, count = search(machine, marks)
    # Without these the run would lose the node. A secret in them is still a finding.
    network = {
        machine.place(path): path for path in machine.matching(*_NETWORK_SETTINGS) if not path.is_symlink()
    }
    excused = [each for each in traces if each.place in network and "address" in each.what]
    addressed = {each.place for each in excused} | {
        at for at, path in network.items() if _ADDRESS.search(read(path))
    }
    ways_in = list(logins.sites_ways_in(machine, buyer_keys))
    left = [
        Trace(place=place, what="the builder's network settings. Put in your own")
        for place in sorted(addressed)
    ]
    found = [*(each for each in traces if each not in excused), *_other_traces(machine, marks)]
    found += _in_docker(machine, marks)
    return Inspection(
        found=[*found, *ways_in] if buyer_keys else found,
        left=[*([] if buyer_keys else [*ways_in, *_IDENTITY]), *left, *_left_on_purpose(machine)],
        files_searched=count,
        login=machine.login,
        host_keys=logins.host_keys(machine),
        handed_over=bool(buyer_keys),
    )


_IDENTITY = (
    Trace(place="/etc/ssh/ssh_host_*", what="the host keys, which the builder may have a copy of"),
    Trace(place="/etc/machine-id", what="the ID that it was installed with"),
)


def _other_traces(machine: Machine, marks: SiteMarks) -> Iterator[Trace]:
    for account in machine.accounts():
        if account not in machine.own_accounts() and not machine.is_kept(machine.path(account.home)):
            yield Trace(place=account.home, what=f"the account {account.name}")
    for pattern, (line, what) in _TELLING_LINES.items():
        for path in machine.matching(pattern):
            if re.search(line, read(path), re.MULTILINE | re.IGNORECASE):
                yield Trace(place=machine.place(path), what=what)
    for path in apt_sources.source_files(machine):
        if apt_sources.is_private(re.sub(r"#.*", "", read(path)), marks):
            yield Trace(place=machine.place(path), what="a package mirror")
    for path in machine.matching("/etc/apt/trusted.gpg.d/*"):
        if not path.name.startswith(("debian-", "ubuntu-")):
            yield Trace(place=machine.place(path), what="a key that apt trusts for every package")


def _in_docker(machine: Machine, marks: SiteMarks) -> Iterator[Trace]:
    if not machine.is_kept(machine.path("/var/lib/docker")):
        if sites_images(machine, marks):
            yield Trace(place="/var/lib/docker", what="an image from the site's registry")
        for path in machine.matching(LAYER_SOURCES):
            yield Trace(place=machine.place(path), what="the name of the registry that a layer came from")
        if machine.run("docker", "ps", "--all", "--quiet"):
            yield Trace(place="/var/lib/docker", what="a container, whose settings may hold secrets")


def _left_on_purpose(machine: Machine) -> Iterator[Trace]:
    yield Trace(place="/etc/hostname", what=f"its name, {machine.read('/etc/hostname').strip()}")
    for place in machine.keep:
        if machine.path(place).exists():
            yield Trace(place=place, what="kept at the builder's wish, and not searched")
    for place in unsearched_disks(machine):
        yield Trace(place=place, what="another file system, which was neither emptied nor searched")
    if not apt_sources.has_a_source(machine):
        yield Trace(place="/etc/apt/sources.list.d", what="apt has no source left. Add your distribution's")
