"""The real playbook, against the AMI mock and against sushy-tools."""

import base64
import json
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
import requests
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.install.ami import PASSWORD
from tests.install.machines import OS_DISK, reserved_port, run, write
from tests.install.sites import CONTROL, NODE
from tests.power.rig import PATIENCE_SECONDS, eventually

pytestmark = pytest.mark.slow
NEW_SITE = ("-e", "install_os_no_controller=true")
SECOND, THIRD = "node02.example.invalid", "node03.example.invalid"
# Its fake driver waits a random 1 to 11 s before each change of power.
EMULATOR = "import random; random.randint = lambda *_: 0; from sushy_tools.emulator.main import main; main()"


def logs_in(site, machine):
    """With nothing but the inventory's own SSH settings."""
    options = [
        *site.shared["ansible_ssh_common_args"].split(),
        "-oStrictHostKeyChecking=yes",
        "-oBatchMode=yes",
    ]
    return (
        run("ssh", *options, "-i", site.folder / "id", "-p", machine.port, "ops@127.0.0.1", "echo in")
        == b"in\n"
    )


def test_on_an_ami_bmc_only_the_named_free_node_is_installed_and_no_secret_is_shown(site):
    site.give_system(CONTROL)
    old_key = site.give_system(NODE)
    for name in (SECOND, THIRD):
        site.add(name, {"ID_SERIAL": f"Example_{name}", "ID_SERIAL_SHORT": name})
    site.give_system(SECOND, "var/lib/rackwright/in-service")
    site.hosts = {THIRD: site.hosts[THIRD]} | site.hosts  # the play's first host is not named

    status, output = site.playbook(
        "-vvvv", "-e", f"install_os_nodes={NODE},{SECOND} install_os_power_off=true"
    )

    assert status == 2
    assert f"{NODE} installed redfish S6Z1NX0W100001 {SECOND} refused redfish" in output
    assert output.count("failed=1") == 1
    assert re.findall(r"(\S+) : ok=\d+ changed=[^0]", output) == [NODE]
    assert site.machine.erased == [OS_DISK["ID_SERIAL"]]
    assert [name for name, bmc in site.bmcs.items() if bmc.logins] == [NODE]
    assert ("ResetType", "ForceOff") not in [
        item for _, body in site.bmc.writes for item in (body or {}).items()
    ]
    assert logs_in(site, site.machine)
    assert logs_in(site, site.machines[SECOND])
    assert old_key not in site.known_hosts.read_text()
    assert site.is_tidy()
    shown = output + (site.folder / "ansible.log").read_text()
    offer = site.bmc.offers[0]
    login = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
    for secret in (
        PASSWORD[-10:],  # ASCII, so the same however it is quoted
        login,
        offer["Password"],
        offer["Image"],
        "PRIVATE KEY",
    ):
        assert secret not in shown


@pytest.fixture
def emulator(site):
    """sushy-tools, with a thread that plays the machine behind it."""
    port = site.enter_context(reserved_port()).getsockname()[1]
    pem, key, _ = site.certificate
    scratch = site.folder / "emulator"
    config = write(scratch / "config", f"SUSHY_EMULATOR_STATE_DIR = {str(scratch)!r}\n")
    options = f"--fake -i 127.0.0.1 -p {port} --ssl-certificate {pem} --ssl-key {key} --config {config}"
    command = [sys.executable, "-c", EMULATOR, *options.split()]
    process = site.enter_context(subprocess.Popen(command, env={"TMPDIR": str(scratch)}))
    site.callback(process.kill)
    session = site.enter_context(requests.Session())
    session.trust_env, session.verify = False, str(pem)
    base = f"https://127.0.0.1:{port}"

    def find_system():
        with suppress(requests.ConnectionError):
            return base + session.get(f"{base}/redfish/v1/Systems").json()["Members"][0]["@odata.id"]

    system = eventually(find_system)

    def state():
        return session.get(f"{system}/VirtualMedia/Cd").json() | session.get(system).json()

    def play_machine():
        while not done.wait(0.2):
            if (now := state())["PowerState"] == "Off":
                continue
            if now["Inserted"] and now["Boot"]["BootSourceOverrideTarget"] == "Cd":
                assert site.machine.boot_image(next(scratch.rglob("*.iso")))  # the emulator's download
                session.post(f"{system}/Actions/ComputerSystem.Reset", json={"ResetType": "ForceOff"})
            else:
                site.machine.boot_disk()
                return

    done, player = threading.Event(), threading.Thread(target=play_machine)
    player.start()
    site.node |= {"install_os_bmc": base, "install_os_bmc_fingerprint": "", "install_os_bmc_ca": str(pem)}
    yield state
    done.set()
    player.join()


def test_a_new_site_is_installed_through_sushy_tools(site, emulator):
    site.shared |= {"install_os_media_address": "", "install_os_media_settle_seconds": 0}
    site.shared["install_os_media_port"] = site.enter_context(reserved_port()).getsockname()[1]
    status, output = site.playbook("-e", f"install_os_nodes={NODE}", *NEW_SITE)
    assert (status, site.machine.erased) == (0, [OS_DISK["ID_SERIAL"]])
    assert f"{NODE} installed" in output
    assert (emulator()["PowerState"], emulator()["Inserted"]) == ("On", False)
    assert logs_in(site, site.machine)
    assert site.is_tidy()


def test_check_mode_logs_in_with_a_password_from_the_vault_and_touches_nothing(site):
    sealed = VaultLib().encrypt(site.shared.pop("install_os_bmc_password"), VaultSecret(b"key")).decode()
    write(
        site.folder / "inventory/group_vars/all.yml", f"install_os_bmc_password: !vault {json.dumps(sealed)}"
    )
    vault = f"--vault-password-file={write(site.folder / 'vault', 'key')}"
    status, output = site.playbook("--check", vault, "-e", f"install_os_nodes={NODE}", *NEW_SITE)
    assert status == 0
    assert f"{NODE} ready" in output
    assert site.bmc.logins
    assert (site.bmc.writes, site.images.exists(), site.known_hosts.exists()) == ([], False, False)


@pytest.mark.exhaustive
def test_nodes_cannot_be_named_in_the_inventory(site):
    site.shared["install_os_nodes"] = [NODE]
    status, output = site.playbook(*NEW_SITE)
    assert (status, site.bmc.logins) == (2, [])
    assert "install_os_nodes is for one run" in output


@pytest.mark.parametrize(
    "number",
    [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.exhaustive)],
    ids=lambda n: n.name,
)
def test_a_run_that_is_ended_leaves_no_image_behind(site, number):
    site.node["install_os_disk_serial"] = "NOT-THERE"  # so that the installer never ends
    site.shared["install_os_timeout_seconds"] = 2 * PATIENCE_SECONDS
    process = site.enter_context(site.start_playbook("-e", f"install_os_nodes={NODE}", *NEW_SITE))
    site.callback(process.kill)
    eventually(lambda: site.machine.console or process.poll() is not None)
    assert not site.is_tidy()
    process.send_signal(number)
    eventually(site.is_tidy)
    process.communicate(timeout=PATIENCE_SECONDS)
