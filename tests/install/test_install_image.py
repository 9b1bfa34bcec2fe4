"""The image, made as for a USB stick."""

import os
import re
import stat
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import yaml

from qual.errors import InputError, UnavailableError
from rackwright.install.image import boot_records, check_release
from rackwright.install.official import verified_iso
from rackwright.install.workspace import Workspace
from tests.install.machines import MODEL_DISK, OS_DISK, Machine, build_iso, run, unpack, write
from tests.install.sites import CHECKOUT, NODE

CLOUD_INIT = CHECKOUT / ".venv/cloud-init"  # scripts/test unpacks it
STATIC = {
    "install_os_address": "127.0.0.2/24",
    "install_os_interface": "10:20:30:40:50:59",  # a number to YAML, unless it is quoted
    "install_os_gateway": "127.0.0.1",
    "install_os_nameservers": ["127.0.0.53"],
}


def stick(site):
    site.shared["install_os_method"] = "usb"
    outcome = site.install()
    assert outcome.result == "image written", outcome.detail
    image = site.images / f"{NODE}.iso"
    assert f"sudo dd if={image} of=/dev/YOUR_STICK" in outcome.detail
    return image


def test_the_image_is_private_and_boots_as_the_original_does(site, iso):
    image = stick(site)
    assert stat.S_IMODE(image.stat().st_mode) == 0o600
    assert (site.images / ".gitignore").read_text() == "*\n"
    assert boot_records(image) == boot_records(iso)
    assert re.search(r"BIOS.*UEFI.*grub2-mbr.*GPT.*28732ac1", " ".join(boot_records(image)))
    report = run("xorriso", "-indev", image, "-report_el_torito", "plain", text=True)
    efi_at = 2048 * int(re.search(r"UEFI .* (\d+)$", report, re.MULTILINE)[1])
    assert image.read_bytes()[efi_at:].startswith((iso.parent / "efi").read_bytes())
    assert image.read_bytes()[:432] == (iso.parent / "mbr").read_bytes()[:432]
    assert site.bmc.logins == []


def test_a_stick_erases_its_own_disk_once_and_a_second_run_tidies_up(site):
    write(site.known_hosts, "# mine\r\nother.invalid " + site.key + "\n")
    old_key = site.give_system(NODE).split()[-1]
    run("ssh-keygen", "-H", "-f", site.known_hosts)
    write(site.known_hosts, site.known_hosts.read_bytes().rstrip())
    image = write(site.folder / "stick", stick(site).read_bytes())
    stick(site)  # run again too early: the first stick must stay good
    assert old_key in site.known_hosts.read_text().split()

    with closing(Machine(site.folder / "stranger", [MODEL_DISK])) as stranger:
        assert not stranger.boot_image(image)
        assert stranger.erased == []
        assert f"Boot this image on {NODE}" in stranger.console
    assert site.machine.boot_image(image)
    assert not site.machine.boot_image(image)
    assert site.machine.erased == [OS_DISK["ID_SERIAL"]]

    site.machine.boot_disk()
    assert site.install().result == "installed"
    host_key = site.machine.root / "etc/ssh/ssh_host_ed25519_key"
    assert stat.S_IMODE(host_key.stat().st_mode) == 0o600
    keys = re.findall(r"ssh-ed25519 (\S+)", site.known_hosts.read_text())
    assert keys == [site.key.split()[1], host_key.with_suffix(".pub").read_text().split()[1]]
    assert (
        site.machine.root / "etc/sudoers.d/rackwright-login"
    ).read_text() == "ops ALL=(ALL) NOPASSWD: ALL\n"
    assert [path.name for path in site.images.iterdir()] == [".gitignore"]


def test_a_disk_whose_volume_group_reaches_another_is_not_erased(site):
    site.machine.volume_group.append("/dev/nvme0n1p2")
    assert not site.machine.boot_image(stick(site))
    assert "volume group with /dev/nvme0n1p2," in site.machine.console


def test_the_configuration_matches_no_disk_by_itself_and_holds_no_key(site):
    site.node |= STATIC
    text = (unpack(stick(site), site.folder / "cd") / "autoinstall.yaml").read_text()
    config = yaml.safe_load(text)["autoinstall"]
    no_disk = {"serial": "NO-DISK-UNTIL-THE-GUARD-HAS-RUN"}
    assert config["storage"] == {"layout": {"name": "lvm", "sizing-policy": "all", "match": no_disk}}
    assert (config["kernel"], config["drivers"]) == ({"flavor": "generic"}, {"install": False})
    assert config["identity"] == {"hostname": "node01", "username": "ops", "password": "*"}
    assert config["ssh"] == {"install-server": True, "allow-pw": False, "authorized-keys": [site.key]}
    assert config["network"]["ethernets"]["uplink"] == {
        "match": {"macaddress": "10:20:30:40:50:59"},
        "addresses": ["127.0.0.2/24"],
        "routes": [{"to": "default", "via": "127.0.0.1"}],
        "nameservers": {"addresses": ["127.0.0.53"]},
    }
    assert "PRIVATE KEY" not in text


@pytest.mark.slow
def test_the_configuration_passes_cloud_inits_schema_check(site):
    if not CLOUD_INIT.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs cloud-init: scripts/test unpacks it")

    def passes(text):
        path = write(site.folder / "user-data", text)
        command = [sys.executable, CLOUD_INIT / "usr/bin/cloud-init", "schema", "--config-file", path]
        environment = {"PYTHONPATH": str(CLOUD_INIT / "usr/lib/python3/dist-packages"), "PATH": os.defpath}
        result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
        return result.returncode == 0 and "Valid" in result.stdout

    site.node |= STATIC
    text = (unpack(stick(site), site.folder / "cd") / "autoinstall.yaml").read_text()
    assert passes(text)
    # cloud-init takes `autoinstall` nearly unread, so what the first boot gets is checked by itself.
    first_boot = "#cloud-config\n" + yaml.safe_dump(yaml.safe_load(text)["autoinstall"]["user-data"])
    assert passes(first_boot)
    assert not passes(first_boot.replace("false", "never"))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"ansible_user": "root"}, "cannot create"),
        ({"ansible_ssh_private_key_file": str(CHECKOUT / "README.md")}, "nobody could log in"),
        ({"ansible_ssh_common_args": "-F none -o UserKnownHostsFile=none"}, "cannot be stored"),
    ],
)
def test_a_system_that_ansible_could_not_enter_is_not_installed(site, variables, message):
    site.node |= variables
    with pytest.raises(InputError, match=message):
        site.install()


def test_an_iso_with_another_checksum_is_not_used(site):
    site.shared["install_os_iso_sha256"] = "0" * 64
    outcome = site.install()
    assert (outcome.result, site.bmc.writes) == ("failed", [])
    assert "does not have the checksum" in outcome.detail


def test_another_file_than_the_servers_iso_is_refused(iso, tmp_path):
    for other in (build_iso(tmp_path, "Ubuntu 24.04.4 LTS amd64"), write(tmp_path / "page.iso", "<html>")):
        with pytest.raises(InputError, match="live-server"):
            check_release(other)


def test_a_download_is_kept_only_if_it_is_right_and_is_verified_at_each_use(site, iso):
    sha256, cache = site.shared["install_os_iso_sha256"], site.folder / "cache"
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=iso.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        folder = f"http://127.0.0.1:{server.server_port}"
        site.shared["install_os_iso"] = url = f"{folder}/{iso.name}"
        assert (site.install(check=True).result, cache.exists()) == ("ready", False)
        with pytest.raises(UnavailableError, match="404"):
            verified_iso(f"{folder}/gone.iso", sha256, print)
        with pytest.raises(InputError, match="checksum"):
            verified_iso(f"{folder}/efi", sha256, print)
        assert not list(cache.rglob("*.*"))
        path = verified_iso(url, sha256, print)
        server.shutdown()
    assert verified_iso(url, sha256, print).read_bytes() == iso.read_bytes()
    write(path, "damaged")
    with pytest.raises(InputError, match="earlier download"):
        verified_iso(url, sha256, print)


def test_one_run_at_a_time_and_a_killed_runs_images_go_with_the_next(tmp_path):
    workspace, mine = Workspace(tmp_path), write(tmp_path / "mine.iso", "")
    left = write(workspace.new_image(), "")
    with workspace.held():
        assert not left.exists()
        in_use = write(workspace.new_image(), "")
        with pytest.raises(InputError, match="another run"), workspace.held():
            pass
        assert in_use.exists()
    assert list(tmp_path.iterdir()) == [mine]
