"""Someone else's dpkg, and what researchers get, on node03.

The lab cannot mount NFS. A made-up nfs-common stands in: its mount.nfs mounts a tmpfs under the export's
name, and hangs for the host `dead.invalid`. The fstab line, mount(8) and systemd's generator are real.
"""

import json
import shlex
import subprocess

import pytest

from rackwright.lab import layout
from tests.lab.driving import CHECKOUT, Site, eventually, host

pytestmark = [pytest.mark.lab, pytest.mark.slow]

NODE = "node03"
SITE = Site(CHECKOUT)
PART_OF_SITE = [f"playbooks/{name}.yml" for name in ("check", "provision", "equip", "summary")]
# Keeps dpkg, and so its locks, until someone has looked at them three times. Then dpkg dies.
WAITS_THEN_DIES = """#!/usr/bin/python3
import ctypes, os, pathlib
if not os.path.exists("/run/lab-began"):
    libc = ctypes.CDLL(None)
    watch = libc.inotify_init()
    libc.inotify_add_watch(watch, b"/var/lib/dpkg/lock-frontend", 0x20)
    pathlib.Path("/run/lab-began").touch()
    for _ in range(3):
        os.read(watch, 4096)
    os.kill(os.getppid(), 9)
"""
MOUNT_NFS = """#!/bin/sh
case "$1" in dead.invalid:*) exec sleep 600 ;; esac
exec mount --internal-only -t tmpfs "$1" "$2"
"""
TIDY = """systemctl stop lab-install lab-lock; docker rm --force lab-notebook
dpkg --purge lab-theirs docker-lab nfs-common
umount /mnt/lab-data; rm -rf /mnt/lab-* /run/lab-* /usr/local/cuda-12.8
dpkg --purge cuda-toolkit-13-1 cuda-toolkit-13-1-config-common cuda-nvcc-13-1; rm -f /usr/local/cuda
for user in labalice labbob; do userdel --force --remove $user; done; groupdel labteam
sed -i /lab-/d /etc/fstab
rm -rf /var/lib/rackwright/extras /etc/sudoers.d/rackwright-accounts /etc/profile.d/rackwright-cuda.sh"""


@pytest.fixture
def node(demo):
    machine = host(NODE)
    yield machine
    machine.run("sh -c %s", TIDY)


@pytest.fixture
def new_key(tmp_path):
    def make(name):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
        return tmp_path / name, (tmp_path / f"{name}.pub").read_text()

    return make


def sh(node, script):
    return node.check_output("sh -ec %s", script)


def build(node, name, path, text):
    folder, control = f"/run/lab-{name}", f"Package: {name}\nVersion: 9:1\nArchitecture: all\n"
    sh(
        node,
        f"mkdir -p {folder}/DEBIAN $(dirname {folder}/{path}); cd {folder}\n"
        f"printf %s {shlex.quote(text)} >{path}; chmod 755 {path}\n"
        f"printf %s '{control}' >DEBIAN/control; dpkg-deb --build {folder} 2>&1",
    )
    return f"{folder}.deb"


def play(arguments, **variables):
    """With no reports, whose page would count as a change whenever another node's is newer."""
    settings = json.dumps({"site_reports_dir": "/nonexistent"} | variables)
    return SITE.run("ansible-playbook", *arguments, "--limit", layout.host_name(NODE), "-e", settings)


def extras(*arguments, **variables):
    return play(["playbooks/extras.yml", *arguments], **variables)


def log_in(user, key, command="id -un"):
    options = ("-F", layout.SSH_CONFIG, "-oBatchMode=yes", "-oControlPath=none", "-oLogLevel=ERROR")
    run = SITE.run("ssh", *options, "-i", key, "-l", user, layout.host_name(NODE), command)
    return run.output.strip() if run.exit_code == 0 else None


def test_one_run_waits_for_someones_dpkg_repairs_what_it_leaves_and_lets_a_researcher_in(node, new_key):
    key, public = new_key("alice")
    undisturbed = "apt-mark showhold; systemctl show --property=InvocationID docker nvidia-persistenced"
    before = sh(node, undisturbed)
    package = build(node, "lab-theirs", "DEBIAN/postinst", WAITS_THEN_DIES)
    sh(node, f"systemd-run --collect --unit=lab-install dpkg --install {package}")
    eventually(lambda: node.file("/run/lab-began").exists)

    alice = {"ssh_keys": [public], "uid": 2001, "groups": ["docker"], "sudo": True}
    run = play(PART_OF_SITE, accounts_users={"labalice": alice})

    assert run.results == {NODE: "passed"}, run
    assert "half-finished install was repaired: lab-theirs" in run.output, run
    assert sh(node, "dpkg --audit; dpkg-query --show -f '${db:Status-Abbrev}' lab-theirs").strip() == "ii"
    assert log_in("labalice", key, "echo $(id -u) $(id -Gn) $(sudo -n id -u)") == "2001 labalice docker 0"
    assert sh(node, undisturbed) == before


@pytest.mark.exhaustive
def test_a_repair_that_could_end_someones_container_is_deferred_and_keys_change_all_the_same(node, new_key):
    key, public = new_key("alice")
    image = sh(node, "docker images --format '{{.Repository}}:{{.Tag}}' | grep vllm")
    idle = f"--entrypoint=python3 {image} -c 'import time; time.sleep(900)'"
    sh(node, f"docker run --detach --name=lab-notebook --network=none {idle}")
    sh(node, f"dpkg --unpack {build(node, 'docker-lab', 'DEBIAN/postinst', '#!/bin/sh')}")
    run = play(PART_OF_SITE, accounts_users={"labalice": public})
    assert run.setback(NODE).startswith("deferred at provision: The install of docker-lab"), run
    assert "container lab-notebook" in run.setback(NODE)
    assert sh(node, "dpkg-query --show -f '${db:Status-Status}' docker-lab") == "unpacked"
    assert log_in("labalice", key) == "labalice"


@pytest.mark.exhaustive
def test_a_lock_that_is_never_let_go_has_its_holder_named_and_left_running(node):
    holder = (
        "import fcntl, time; fcntl.lockf(file := open('/var/lib/apt/lists/lock', 'w'), 2); time.sleep(600)"
    )
    sh(node, f"systemd-run --collect --unit=lab-lock python3 -c {shlex.quote(holder)}")
    run = extras(cuda_toolkit_version="13.1", packages_lock_wait_seconds=1)
    assert "of user root, in lab-lock.service, still holds /var/lib/apt/lists/lock" in run.setback(NODE), run
    assert node.service("lab-lock").is_running
    assert node.file("/var/lib/rackwright/in-service").exists


@pytest.mark.exhaustive
def test_people_lose_only_what_we_gave_them(node, new_key):
    (first, first_public), (second, second_public), (own, own_public) = map(new_key, ("1", "2", "own"))
    sh(
        node,
        "useradd -m -u 2100 -s /bin/sh -G video -p secret labbob; cd ~labbob; mkdir .ssh\n"
        f"printf %s '{own_public.strip()}' >.ssh/authorized_keys; chown -R labbob .ssh",
    )
    his = "getent passwd labbob; getent shadow labbob; id labbob; cat ~labbob/.ssh/authorized_keys"
    before = sh(node, his)
    bob = {"ssh_keys": first_public, "uid": 2200, "groups": "video, labteam", "sudo": True}
    both = {"labalice": [first_public, second_public], "labbob": bob}
    settings = {"accounts_users": both, "accounts_groups": {"labteam": 3000}}

    assert extras("--check", **settings).changes == {NODE: 1}
    assert not node.user("labalice").exists
    assert "labbob keeps uid 2100" in (run := extras(**settings)).output, run
    assert log_in("labbob", first, "echo $(id -G) $(sudo -n id -u)") == "2100 44 3000 0"
    assert extras(**settings).changes == {}

    assert extras(accounts_users={"labalice": second_public}).exit_code == 0
    assert (log_in("labalice", first), log_in("labalice", second)) == (None, "labalice")
    assert (log_in("labbob", first), log_in("labbob", own, "sudo -n true || echo no")[-2:]) == (None, "no")
    assert sh(node, his) == before

    log_in("labalice", second, f"echo results >thesis; echo '{own_public.strip()}' >>.ssh/authorized_keys")
    assert log_in("labalice", own) == "labalice"
    assert extras().exit_code == 0
    assert (log_in("labalice", second), log_in("labalice", own)) == (None, None)
    assert sh(node, "cat ~labalice/thesis") == "results"
    assert extras(accounts_users={"labalice": {"ssh_keys": second_public, "sudo": True}}).exit_code == 0
    run = extras("--ssh-extra-args=-oControlPath=none", "--private-key", second, ansible_user="labalice")
    assert "would lose that login" in run.setback(NODE), run
    assert log_in("labalice", second, "sudo -n id -u") == "0"


@pytest.mark.exhaustive
def test_a_private_key_stops_the_run_at_check_and_is_not_shown(node, new_key, tmp_path):
    private = new_key("alice")[0].read_text()
    settings = tmp_path / "people.yml"
    settings.write_text(f"accounts_users:\n  labalice:\n    ssh_keys: {json.dumps(private)}\n")
    run = extras("-vvv", "-e", f"@{settings}")
    assert run.setback(NODE).startswith("failed at check"), run
    assert "people.yml:3" in run.setback(NODE)
    assert "it is a private key" in run.setback(NODE)
    assert not any(line in run.output for line in private.splitlines()[1:-1])
    assert not node.user("labalice").exists


@pytest.mark.exhaustive
def test_mounts_come_and_go_and_a_dead_nas_hangs_no_run_and_is_not_required_at_boot(node):
    sh(node, f"dpkg --install {build(node, 'nfs-common', 'usr/sbin/mount.nfs', MOUNT_NFS)}")
    sh(node, "mkdir /mnt/lab-full; touch /mnt/lab-full/results")
    fstab, live = sh(node, "cat /etc/fstab"), {"/mnt/lab-data": "nas.invalid:/data"}

    run = extras(
        accounts_users={"daemon": None},
        nas_mounts_shares={"/mnt/lab-dead": "dead.invalid:/x", "/mnt/lab-full": "nas.invalid:/y"} | live,
    )
    assert "dead.invalid:/x cannot be mounted: no answer in 30 s" in run.setback(NODE), run
    assert "accounts_users.daemon: that is an account of the system" in run.setback(NODE)
    assert "/mnt/lab-full is not empty" in run.setback(NODE)
    assert sh(node, "findmnt --noheadings --output SOURCE /mnt/lab-data") == "nas.invalid:/data"
    assert node.file("/var/lib/rackwright/in-service").exists

    generate = (
        "mkdir /run/lab-units; cd /run/lab-units; /usr/lib/systemd/system-generators/systemd-fstab-generator"
    )
    units = sh(node, f"{generate} $PWD $PWD $PWD; find . -type l -name 'mnt-lab*dead*'").split()
    assert units == [r"./remote-fs.target.wants/mnt-lab\x2ddead.automount"]

    assert extras(nas_mounts_shares=live).exit_code == 0
    assert extras(nas_mounts_shares=live).changes == {}
    assert extras().exit_code == 0
    assert (sh(node, "cat /etc/fstab"), node.mount_point("/mnt/lab-data").exists) == (fstab, False)
    assert sh(node, "ls /var/lib/rackwright/extras") == ""


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "link", ["ln -s cuda-12.8 /usr/local/cuda", "update-alternatives --install /usr/local/cuda cuda $PWD 128"]
)
def test_the_toolkit_comes_without_a_driver_and_leaves_the_link_to_another(node, link):
    sh(node, f"mkdir /usr/local/cuda-12.8; cd /usr/local/cuda-12.8; {link}")
    driver = "dpkg-query --show '*nvidia*'"
    before = sh(node, driver)
    try:
        assert extras("--check", cuda_toolkit_version=13.1).results == {NODE: "checked"}
        assert (run := extras(cuda_toolkit_version=13.1)).exit_code == 0, run
        assert "release 13.1" in sh(node, "su --login admin --command 'nvcc --version'")
        assert (sh(node, "realpath /usr/local/cuda"), sh(node, driver)) == ("/usr/local/cuda-12.8", before)
        assert extras(cuda_toolkit_version=13.1).changes == {}
    finally:
        node.run("update-alternatives --remove-all cuda")
