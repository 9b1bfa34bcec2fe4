"""The control host and the machine that runs Ansible are both lost, and a backup brings the site back."""

import base64
import json
import shutil

import pytest

from rackwright.lab import layout
from tests.lab.clients import INVENTORY, gateway_access, gateway_client
from tests.lab.driving import CHECKOUT, Site, eventually, gemm_calls, host, limits_watts

pytestmark = [pytest.mark.lab, pytest.mark.exhaustive, pytest.mark.usefixtures("demo")]

SITE, NODE, PASSPHRASE = Site(CHECKOUT), "node03", "a passphrase for the lab"
CA = "/etc/rackwright/controller"
LOST = (CA, "/etc/rackwright/gateway", "/var/lib/rackwright-controller", "/opt/rackwright")
UNITS = "rackwright-controller.service rackwright-gateway.service"


def play(playbook, *arguments, **variables):
    limit = ("--limit", layout.host_name(NODE))
    return SITE.run("ansible-playbook", playbook, *limit, *map(str, arguments), "-e", json.dumps(variables))


def lose_control_host():
    """Its packages stay. Its files are put aside, so that a failed test does not cost the lab its CA."""
    control = host("control")
    control.check_output(f"systemctl disable --now {UNITS} && cd /etc/systemd/system && rm {UNITS}")
    control.check_output(f"tar -cf /var/tmp/lost.tar {' '.join(LOST)} && rm -r {' '.join(LOST)}")
    control.check_output("systemctl daemon-reload && userdel rackwright")


@pytest.fixture
def lab_as_it_was():
    yield
    control = host("control")
    control.check_output(f"test -e {CA}/ca.key || tar -xf /var/tmp/lost.tar -C /; rm -f /var/tmp/lost.tar")
    assert play("site.yml").results == {NODE: "passed"}


@pytest.fixture
def new_inventory(tmp_path):
    """On a machine with no credentials, and with a control host of another name and address."""
    folder = shutil.copytree(INVENTORY, tmp_path / "inventory", ignore=shutil.ignore_patterns(".operator"))
    name = layout.host_name(layout.CONTROL)
    address = host(NODE).check_output("getent hosts %s", name).split()[0]
    spare = f"spare.lab.invalid: {{ansible_host: {name}}}"
    hosts = (folder / "hosts.yml").read_text().replace(f"{name}:", spare)
    (folder / "hosts.yml").write_text(hosts)
    (folder / "group_vars/all/spare.yml").write_text(f"power_controller_address: {address}\n")
    return folder, address


def test_a_bare_control_host_of_another_name_takes_over(tmp_path, new_inventory, lab_as_it_was):
    (inventory, address), control = new_inventory, host("control")
    (tmp_path / "passphrase").write_text(PASSPHRASE + "\n")
    (tmp_path / "wrong").write_text("another passphrase")
    backup = {"backup_file": str(tmp_path / "b"), "backup_passphrase_file": str(tmp_path / "passphrase")}
    ca_key, client_key = control.file(f"{CA}/ca.key").content_string, gateway_access().key
    before = gemm_calls(NODE), SITE.report(NODE), limits_watts(NODE), SITE.members()

    taken = play("playbooks/backup.yml", "-vvv", **backup)
    assert taken.exit_code == 0, taken
    assert (tmp_path / "b").stat().st_mode & 0o777 == 0o600

    lose_control_host()
    wrong = {"backup_passphrase_file": str(tmp_path / "wrong")}
    refused = play("playbooks/restore.yml", "-i", inventory, **backup | wrong)
    assert refused.exit_code != 0
    assert "the passphrase is not the one" in refused.output, refused
    assert not any(control.file(path).exists for path in LOST)

    restored = play("playbooks/restore.yml", "-vvv", "-i", inventory, **backup)
    assert restored.exit_code == 0, restored
    assert control.file(f"{CA}/ca.key").content_string == ca_key
    logs = taken.output + restored.output + control.check_output("journalctl --since -10min")
    ca_key_in_json = base64.urlsafe_b64encode(ca_key.encode()).decode()
    for secret in (PASSPHRASE, client_key, ca_key.splitlines()[2], ca_key_in_json[120:180]):
        assert secret not in logs + (tmp_path / "b").read_text()

    run = play("site.yml", "-i", inventory)
    assert run.results == {NODE: "passed"}, run
    settings = json.loads(host(NODE).file("/etc/rackwright/agent/agent.json").content_string)
    assert settings["controller"]["host"] == address
    assert (gemm_calls(NODE), SITE.report(NODE), limits_watts(NODE), SITE.members()) == before
    assert NODE in SITE.succeed("rackwright", "status", "-i", inventory).output
    assert gateway_access(inventory).key == client_key
    hello = [{"role": "user", "content": "Hello"}]
    eventually(
        lambda: gateway_client(inventory).chat.completions.create(model="chat", messages=hello).choices
    )
