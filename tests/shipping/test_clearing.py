"""What is removed from a node, what is found on it, and what the handover changes."""

import json
import shutil

import pytest

from qual.errors import RackwrightError
from rackwright.shipping.node.clearing import clear, clear_logs
from rackwright.shipping.node.inspection import inspect
from rackwright.shipping.node.logins import fingerprints, hand_over, host_keys
from rackwright.shipping.node.machine import read, rewrite
from rackwright.shipping.node.survey import read_nic
from tests.shipping.used_node import (
    MARKS,
    PUBLIC_SOURCE,
    SITES_KEY,
    TOKEN,
    private_key,
    public_key,
    used_node,
)

MIRROR = "http://mirror.site.invalid/apt"
REMOVED = {
    "/etc/rackwright/agent/node.key": private_key(),
    "/var/lib/rackwright/replicas.json": "mirror.site.invalid/vllm",
    "/etc/apt/auth.conf.d/site.conf": "machine mirror.site.invalid login a password b",
    "/etc/apt/apt.conf.d/90curtin-aptproxy": f'Acquire::http::Proxy "{MIRROR}";\n',
    "/etc/apt/sources.list": "deb http://not-in-the-inventory.invalid/ stable main\n",
    "/etc/apt/sources.list.d/own.sources.curtin.orig": f"Types: deb\nURIs: {MIRROR}\n",
    "/etc/apt/sources.list.d/paid.list": "deb https://name:word@esm.public.invalid/ stable main\n",
    "/etc/docker/daemon.json": '{"insecure-registries": ["mirror.site.invalid"]}',
    "/etc/docker/daemon.json.1.backup~": "mirror.site.invalid",
    "/etc/hosts": "127.0.0.1 localhost node05\n127.0.0.2 control.site.invalid\n",
    "/root/.docker/config.json": '{"auths": {"mirror.site.invalid": {}}}',
    "/home/admin/.cache/huggingface/token": TOKEN,
    "/home/admin/.bash_history": f"export HF_TOKEN={TOKEN}",
    "/var/lib/apt/lists/mirror.site.invalid_apt_InRelease": "",
    "/var/lib/docker/image/overlay2/distribution/v2metadata-by-diffid/sha256/ab": "mirror.site.invalid/vllm",
    "/var/log/installer/autoinstall-user-data": private_key(),
    "/var/log/apt/term.log": f"Get:1 {MIRROR}",
    "/var/log/syslog.2.gz": MIRROR,
}
ONLY_REPORTED = {
    "/home/admin/.ssh/id_ed25519": (private_key(), "a private key"),
    "/srv/account.json": (json.dumps({"key": private_key()}), "a private key"),
    "/opt/job/größe [1].env": (b"\xff\0TOKEN=" + TOKEN.encode(), "the secret in serving_hub_token"),
    "/root/notes": (f"hf_{'a' * 34}", "a hub token"),
    "/etc/chrony/site.conf": ("server Control.Site.Invalid.", "an address of the site"),
    "/etc/job.conf": ("url = http://control:80", "an address of the site"),
    "/etc/pip.conf": ("index-url = https://me:word@elsewhere.invalid", "a URL with a password"),
    "/etc/fstab": ("nas.invalid:/models /models nfs4 ro 0 0", "a NAS mount"),
    "/etc/ssh/sshd_config.d/ca.conf": ("TrustedUserCAKeys /etc/ssh/ca.pub", "a way to log in"),
    "/usr/local/share/ca-certificates/site.crt": ("-----BEGIN CERTIFICATE-----", "a CA that the node trusts"),
    "/var/lib/backup/.ssh/authorized_keys": (SITES_KEY, "a way to log in"),
    "/etc/netplan/vpn.yaml": (f"key: {TOKEN}", "the secret in serving_hub_token"),
}


def found(node, buyer_keys=()):
    return {each.place: each.what for each in inspect(node, MARKS, buyer_keys).found}


def left(node, buyer_keys=()):
    return {each.place: each.what for each in inspect(node, MARKS, buyer_keys).left}


def cleared(node):
    clear(node, MARKS)
    clear_logs(node)
    return node


def contents(node):
    return {path: path.read_bytes() for path in node.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("place", REMOVED)
def test_the_search_sees_each_thing_that_clearing_removes(tmp_path, place):
    node = used_node(tmp_path, {place: REMOVED[place]})
    assert list(found(node)) == [place]
    assert found(cleared(node)) == {}


@pytest.mark.parametrize("place", ONLY_REPORTED)
def test_what_may_be_someones_only_copy_is_reported_and_not_removed(tmp_path, place):
    content, what = ONLY_REPORTED[place]
    node = cleared(used_node(tmp_path, {place: content}))
    assert found(node) == {place: what}
    assert TOKEN not in inspect(node, MARKS).model_dump_json()
    kept = used_node(tmp_path, keep=[place])
    assert (found(kept), "kept" in left(kept)[place]) == ({}, True)


@pytest.mark.parametrize(
    "text",
    [
        "remote control",
        "/proc/control",
        "xcontrol.site.invalid",
        "control.site.invalid.example",
        "# ftp://a:b@c",
    ],
)
def test_what_only_looks_like_the_sites_is_not_found(tmp_path, text):
    assert found(used_node(tmp_path, {"/etc/other.conf": text})) == {}


@pytest.mark.parametrize(("place", "start"), [("/opt/lib/site-packages/a.py", ""), ("/var/cache/code", "\0")])
def test_in_programs_only_the_sites_own_marks_count(tmp_path, place, start):
    examples = f"{start}https://user:password@example.invalid\n{private_key()}"
    assert found(used_node(tmp_path, {place: examples})) == {}
    assert list(found(used_node(tmp_path, {place: examples + TOKEN}))) == [place]


def test_clearing_keeps_the_rest_and_can_be_repeated(tmp_path):
    settings = {"features": {"cdi": True}, "registry-mirrors": [MIRROR]}
    files = {
        "/etc/docker/daemon.json": json.dumps(settings),
        "/etc/apt/sources.list.d/own.sources": f"Types: deb\r\nURIs: {MIRROR}\r\n\r\n{PUBLIC_SOURCE}",
        "/etc/systemd/system/rackwright-model@.service": "",
        "/etc/systemd/system/trainer.service.d/50-rackwright-workload.conf": "",
    }
    node = used_node(tmp_path, REMOVED | files)
    node.images.extend(["mirror.site.invalid/vllm:1", "control/tool:1", "library/busybox:1"])
    once = contents(cleared(node))
    assert json.loads(node.read("/etc/docker/daemon.json")) == {"features": {"cdi": True}}
    assert node.read("/etc/apt/sources.list.d/own.sources") == PUBLIC_SOURCE
    assert node.read("/etc/hosts") == "127.0.0.1 localhost node05\n"
    assert node.images == ["library/busybox:1"]
    assert ("systemctl", "stop", "rackwright-model@*.service") in node.commands
    assert [path.name for path in tmp_path.rglob("*rackwright*")] == ["rackwright-shipped-limit.service"]
    assert contents(cleared(node)) == once


def test_a_node_that_knew_only_the_mirror_gets_its_distributions_sources(tmp_path):
    node = used_node(tmp_path, {"/etc/apt/sources.list.d/own.sources": f"Types: deb\nURIs: {MIRROR}\n"})
    assert cleared(node).read("/etc/apt/sources.list.d/own.sources") == PUBLIC_SOURCE
    node.remove("/usr/share/doc", "/etc/apt")
    assert "no source" in left(cleared(node))["/etc/apt/sources.list.d"]


def test_a_kept_file_survives_its_folder_and_a_link_is_not_followed(tmp_path):
    weights = "/var/lib/rackwright/serving/weights/model"
    node = used_node(tmp_path, REMOVED | {weights: "", "/data/precious": ""}, keep=[weights])
    node.path("/var/lib/rackwright/link").symlink_to(node.path("/data"))
    cleared(node)
    assert [node.place(path) for path in node.path("/var/lib").rglob("*") if path.is_file()] == [weights]
    assert node.path("/data/precious").exists()


def test_a_rewritten_file_keeps_its_mode_its_link_and_bytes_that_are_no_text(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"\xff\n")
    real.chmod(0o640)
    link.symlink_to(real)
    rewrite(link, f"{read(link)}more\n")
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"\xff\nmore\n", 0o640)
    assert link.is_symlink()


def test_a_former_control_host_loses_nothing(tmp_path):
    node = used_node(tmp_path, REMOVED | {"/etc/rackwright/controller/ca.key": ""})
    before = contents(node)
    with pytest.raises(RackwrightError, match="site's CA"):
        clear(node, MARKS)
    assert contents(node) == before


def test_a_nas_is_not_searched_and_another_disk_is_named(tmp_path):
    mounts = "a / ext4 rw\nb /scratch xfs rw\nc:/ /srv/nas nfs4 rw\nd /boot/efi vfat rw\n"
    node = used_node(tmp_path, {"/proc/mounts": mounts, "/srv/nas/notes": TOKEN})
    assert found(node) == {}
    assert [place for place, what in left(node).items() if "file system" in what] == ["/scratch"]


def test_another_persons_account_stands_in_the_way(tmp_path):
    node = used_node(tmp_path)
    node.put({"/etc/passwd": node.read("/etc/passwd") + "ada:x:4321:4321::/home/ada:/bin/sh\n"})
    assert found(node) == {"/home/ada": "the account ada"}


def test_the_report_names_the_login_and_network_settings_that_are_left(tmp_path):
    node = cleared(used_node(tmp_path, {"/etc/netplan/50.yaml": "search: [control.site.invalid]"}))
    assert found(node) == {}
    assert fingerprints(SITES_KEY)[0] in left(node)["/home/admin/.ssh/authorized_keys"]
    assert {"/etc/shadow", "/etc/machine-id", "/etc/ssh/ssh_host_*", "/etc/netplan/50.yaml"} < set(left(node))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_the_handover_ends_every_way_in_but_the_buyers(tmp_path):
    buyer = [f"{public_key()} buyer"]
    node = used_node(
        tmp_path, {"/root/.ssh/authorized_keys2": f'from="x" {SITES_KEY}', "/etc/shadow-": "old"}
    )
    before = host_keys(node)
    assert len(found(node, buyer)) == 3
    hand_over(node, buyer)
    assert (found(node, buyer), list(left(node, buyer))) == ({}, ["/etc/hostname"])
    assert node.read("/home/admin/.ssh/authorized_keys") == f"{buyer[0]}\n"
    assert set(before).isdisjoint(host_keys(node))
    assert node.read("/etc/machine-id").strip("0\n")
    assert not node.path("/etc/shadow-").exists()
    printed = node.run("ssh-keygen", "-lf", str(node.path("/etc/ssh/ssh_host_ed25519_key.pub"))).split()[1]
    assert f"ssh-ed25519 {printed}" in host_keys(node)


def test_a_handover_that_breaks_locks_nobody_out(tmp_path):
    node, buyer = used_node(tmp_path), public_key()
    node.broken.add("ssh-keygen")
    before = host_keys(node)
    with pytest.raises(RackwrightError, match="It broke"):
        hand_over(node, [buyer])
    assert fingerprints(node.read("/home/admin/.ssh/authorized_keys")) == fingerprints(
        f"{SITES_KEY}\n{buyer}"
    )
    assert host_keys(node) == before


@pytest.mark.parametrize(
    ("vpd", "serial"),
    [
        (b"\x82\x03\x00NIC\x90\x0e\x00PN\x02SNSN\x06MT123 \x78", "MT123"),
        (b"\x82\x03\x00NIC\x78", None),
        (b"\xff" * 64, None),
        (b"\x90\xff", None),
    ],
)
def test_a_network_cards_own_address_and_serial_number(tmp_path, vpd, serial):
    files = {
        "device/vpd": vpd,
        "address": "02:00:00:00:00:01",
        "bonding_slave/perm_hwaddr": "02:00:00:00:00:02",
    }
    used_node(tmp_path, {f"/sys/class/net/eno2/{name}": content for name, content in files.items()})
    nic = read_nic(tmp_path, "eno2")
    assert (nic.serial, nic.mac) == (serial, "02:00:00:00:00:02")


def test_a_key_with_a_tab_in_it_is_a_way_in_too():
    assert fingerprints(SITES_KEY.replace(" ", "\t")) == fingerprints(SITES_KEY) != []
