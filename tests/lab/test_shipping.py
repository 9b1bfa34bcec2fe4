"""A bare node is shipped, adopted by its buyer, retired and shipped again. The tests run in order."""

import json
import shlex
import shutil

import pytest
import yaml

from rackwright.lab import access, layout
from rackwright.lab.machine import find_machine
from rackwright.site.inventory import load_site
from tests.lab.clients import INVENTORY
from tests.lab.driving import (
    CHECKOUT,
    Site,
    boot_id,
    cards,
    configuration,
    gemm_calls,
    host,
    lab,
    limits_watts,
    reboot,
)

pytestmark = [pytest.mark.lab, pytest.mark.exhaustive, pytest.mark.usefixtures("as_delivered")]

site = Site(CHECKOUT)
NODE = (
    f"forsale{len(list(layout.MACHINES.glob('forsale*')))}"  # a lab keeps a machine's name until it is down
)
NAME = layout.host_name(NODE)
REPORTS = CHECKOUT / "reports/shipped" / NAME
BOOT_UNIT = "rackwright-shipped-limit"
SITES_FILES = "/etc/hosts /etc/apt/sources.list /etc/apt/keyrings"


@pytest.fixture(scope="module")
def for_sale(demo, tmp_path_factory):
    """Its second card sits on eight lanes, and its own budget keeps it under 450 W."""
    hardware, settings = tmp_path_factory.mktemp("node") / "node.yml", INVENTORY / f"host_vars/{NAME}.yml"
    gpus = [{"model": "rtx4090", "power_limit_watts": watts} for watts in (450, 480, 500, 480)]
    gpus[1]["faults"] = {"link_width": 8}
    hardware.write_text(json.dumps({"gpus": gpus}))
    lab("add", NODE, "--node", hardware)
    settings.parent.mkdir(exist_ok=True)
    settings.write_text("power_budget_watts: 1600\nship_soak_hours: 0.002\n")
    yield
    lab("power", "off", NODE)
    lines = (INVENTORY / "hosts.yml").read_text().splitlines(keepends=True)
    (INVENTORY / "hosts.yml").write_text("".join(line for line in lines if NAME not in line))
    settings.unlink()
    for folder in (REPORTS, site.reports(NODE)):
        shutil.rmtree(folder, ignore_errors=True)
    rest = load_site([str(INVENTORY)]).model_dump_json()
    host("control").check_output("printf %%s %s | rackwright-controller load-site", rest)


@pytest.fixture(scope="module")
def as_delivered(for_sale):
    """What the node knows of the lab's mirror, which stands in for the buyer's own later."""
    return host(NODE).check_output(f"tar -c {SITES_FILES} | base64 -w0")


@pytest.fixture(scope="module")
def buyer_key(tmp_path_factory):
    access.create_key(key := tmp_path_factory.mktemp("buyer") / "id_ed25519")
    return key


def ship(*arguments, node=NAME, **variables):
    given = json.dumps({"ship_nodes": node, **variables})
    return site.run("ansible-playbook", "playbooks/ship.yml", "-e", given, *arguments)


def acceptance():
    return json.loads((REPORTS / "acceptance.json").read_text())


def share_watts():
    """At most (1,600 W x 0.92 - 200 W) / 4, and less where earlier tests have tightened the group."""
    (watts,) = set(site.status()["nodes"][NAME]["safe_limits_watts"])
    assert watts <= 318
    return watts


def hub_token():
    return yaml.safe_load((INVENTORY / "group_vars/all/lab.yml").read_text())["serving_hub_token"]


def files_that_know_the_site():
    """By grep, and not by the product's own search."""
    words = f"-e mirror.{layout.DOMAIN} -e control.{layout.DOMAIN} -e {hub_token()}"
    return host(NODE).run(f"grep -rlF {words} /etc /home /opt /root /usr/local /var").stdout.split()


def test_a_node_is_named_on_the_command_line_or_not_at_all(tmp_path):
    (tmp_path / "more.yml").write_text(f"all:\n  vars:\n    ship_nodes: [{NAME}]\n")
    run = site.run("ansible-playbook", "playbooks/ship.yml", "-i", INVENTORY, "-i", tmp_path / "more.yml")
    assert run.exit_code != 0
    assert "No node is named" in run.output


def test_an_enrolled_node_is_refused():
    run = ship(node=layout.host_name("node02"))
    assert run.exit_code != 0
    assert "It is enrolled. Retire it first" in run.setback("node02")
    assert run.changes == {}


def test_check_mode_changes_nothing():
    before = configuration(NODE)
    run = ship("--check")
    assert (run.exit_code, "1 of 1 nodes met no obstacle" in run.output) == (0, True), run
    assert configuration(NODE) == before


def test_a_faulty_node_is_soaked_within_its_share_and_gets_no_acceptance():
    run = ship()
    assert run.exit_code != 0
    assert "x8 under load" in run.setback(NODE), run
    assert not list(REPORTS.glob("acceptance.*"))
    assert {card.highest_gemm_limit_watts for card in cards(NODE)} == {share_watts()}
    assert site.status()["nodes"][NAME]["state"] == "reserved"
    assert not host(NODE).file("/etc/rackwright/agent").exists


def test_a_key_that_someone_left_stands_in_the_way():
    lab("fault", NODE, "--gpu", 1, "--clear")
    host(NODE).check_output(
        "ssh-keygen -q -t ed25519 -N '' -f /root/deploy && mkdir -p /root/.cache/huggingface"
        f" && echo {hub_token()} > /root/.cache/huggingface/token"
        f" && echo machine {layout.MIRROR_HOST} login a password b > /etc/apt/auth.conf.d/site.conf"
    )
    assert len(files_that_know_the_site()) > 5
    run = ship("-vvv")
    assert "site's: /root/deploy (a private key). Remove" in run.setback(NODE), run
    assert not list(REPORTS.glob("acceptance.*"))
    assert hub_token() not in run.output


def test_it_is_accepted_with_no_controller_and_no_second_soak(tmp_path):
    host(NODE).check_output("rm /root/deploy*")
    for name in ("group_vars", "host_vars"):
        shutil.copytree(INVENTORY / name, tmp_path / name)
    own = {"node_profile": "rtx4090x4", "power_group": "rack1", "power_feeds": {"A": "L1", "B": "L2"}}
    (tmp_path / "hosts.yml").write_text(json.dumps({"gpu_nodes": {"hosts": {NAME: own}}}))
    soak, boot = (REPORTS / "report.json").read_bytes(), boot_id(NODE)
    run = ship("-i", tmp_path)
    assert run.exit_code == 0, run
    assert (REPORTS / "report.json").read_bytes() == soak
    assert (boot_id(NODE) != boot, gemm_calls(NODE), limits_watts(NODE)) == (True, 0, [450] * 4)
    assert files_that_know_the_site() == []
    assert {"nvidia-open", "nvidia-dkms-open"} < set(host(NODE).check_output("apt-mark showhold").split())

    report = acceptance()
    assert (report["soak"]["limit_watts"], report["boot_limit_watts"]) == (share_watts(), 450)
    assert [part["uuid"] for part in report["parts"] if part["uuid"]] == [card.uuid for card in cards(NODE)]
    assert {part["kind"] for part in report["parts"] if part["serial"]} == {"board", "memory", "disk"}
    assert len({part["mac"] for part in report["parts"] if part["mac"]}) == 2
    assert "/home/admin/.ssh/authorized_keys" in [each["place"] for each in report["left"]]


def test_after_the_handover_only_the_buyer_gets_in(buyer_key, as_delivered):
    machine, machine_id = find_machine(NODE), host(NODE).check_output("cat /etc/machine-id")
    run = ship(ship_buyer_keys=buyer_key.with_suffix(".pub").read_text())
    assert run.exit_code == 0, run
    assert [each["place"] for each in acceptance()["left"]] == ["/etc/hostname"]
    assert len(list(REPORTS.glob("earlier/*/acceptance.json"))) == 1

    known = buyer_key.with_name("known_hosts")
    ssh, *options = access.ssh_command(machine)
    anew = (ssh, "-o", f"UserKnownHostsFile={known}", "-o", "StrictHostKeyChecking=accept-new")
    assert "IDENTIFICATION HAS CHANGED" in site.run(ssh, *options, "true").output
    assert "Permission denied" in site.run(*anew, *options, "true").output
    as_buyer = (*anew, "-i", buyer_key, *options)
    assert machine_id not in site.succeed(*as_buyer, "sudo cat /etc/machine-id").output
    fingerprint = site.succeed("ssh-keygen", "-lf", known).output.split()[1]
    assert f"ssh-ed25519 {fingerprint}" in acceptance()["host_keys"]

    # From here on, the lab plays the buyer's site.
    move_in = (
        f"echo {layout.SSH_KEY.with_suffix('.pub').read_text().strip()} >> /home/admin/.ssh/authorized_keys"
        f" && cat > /etc/ssh/ssh_host_ed25519_key <<END\n{(machine.folder / 'host_key').read_text()}END\n"
        "rm /etc/ssh/*.pub /etc/apt/sources.list.d/debian.sources"
        f" && echo {as_delivered} | base64 -d | tar -xC / && systemctl restart ssh"
    )
    site.succeed(*as_buyer, f"sudo sh -ec {shlex.quote(move_in)}")


def test_the_buyers_site_adopts_it_and_the_boot_unit_stands_aside():
    run = site.play(only=[NODE])
    assert run.results == {NODE: "passed"}, run
    reboot(NODE)
    unit = host(NODE).check_output(f"systemctl show --property=ConditionResult,ActiveState {BOOT_UNIT}")
    assert set(unit.split()) == {"ConditionResult=no", "ActiveState=inactive"}
    assert max(limits_watts(NODE)) < 450


def test_a_node_that_has_served_is_shipped_once_it_is_retired():
    site.succeed(
        "ansible-playbook",
        "playbooks/retire.yml",
        "-e",
        f"retire_nodes={NAME}",
        "-e",
        "retire_shutdown_seconds=5",
    )
    assert f"reinstate_nodes={NAME}" in " ".join(ship().output.split())
    site.succeed("ansible-playbook", "playbooks/reinstate.yml", "-e", f"reinstate_nodes={NAME}")
    lab("power", "on", NODE)
    run = ship(ship_soak_again=True)
    assert run.exit_code == 0, run
    assert limits_watts(NODE) == [450] * 4
    # Containerd's database does not overwrite its deleted records, so it is asked for its live ones.
    assert set(files_that_know_the_site()) <= {"/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db"}
    live = "for kind in images containers content; do ctr --namespace=moby $kind list || exit; done"
    assert layout.DOMAIN not in host(NODE).check_output(live)
    assert host(NODE).check_output("ls /etc/systemd/system | grep rackwright") == f"{BOOT_UNIT}.service"
