"""A node is drained, retired, reinstated, and retired again once it is dead. The tests run in order."""

import json
from shutil import copytree, ignore_patterns
from urllib.parse import urlencode

import pytest

from rackwright.lab import layout
from rackwright.lab.machine import all_machines
from rackwright.lab.mirror import images
from rackwright.site.inventory import load_site
from tests.lab.clients import INVENTORY
from tests.lab.driving import (
    CHECKOUT,
    Site,
    chat,
    configuration,
    eventually,
    gemm_calls,
    host,
    lab,
    limits_watts,
    reboot,
    undisturbed_marks,
)

pytestmark = [pytest.mark.lab, pytest.mark.exhaustive, pytest.mark.usefixtures("demo")]

site = Site(CHECKOUT)
NODE, NAME = "node04", layout.host_name("node04")
IMAGE = f"{layout.MIRROR_HOST}/{images.DCGM_EXPORTER_IMAGE}"
JOURNAL = "/var/lib/rackwright/upgrade/journal.json"
DRAIN = """\
- hosts: gpu_nodes
  gather_facts: false
  become: true
  vars: {site_workload_units: [feeder.service]}
  roles: [rackwright.fleet.drain]
  tasks: [{ansible.builtin.assert: {that: drain_result.drained}}]
"""
FEEDER, FEEDER_FILE = "[Service]\nExecStart=sleep infinity\n", "/etc/systemd/system/feeder.service"
# On GPU 1, beside the node's replica. It does not end when it is asked to.
JOB = """\
import ctypes, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1) == 0
time.sleep(3600)
"""


def play(playbook, *arguments, **variables):
    words = [word for name, value in variables.items() for word in ("-e", f"{name}={value}")]
    return site.run("ansible-playbook", playbook, *arguments, *words)


def retire(*arguments, **variables):
    return play("playbooks/retire.yml", *arguments, retire_nodes=NAME, retire_shutdown_seconds=5, **variables)


def said(run):
    return " ".join(run.output.split())


def query(text):
    address = f"http://127.0.0.1:9490/api/v1/query?{urlencode({'query': text})}"
    return json.loads(host("control").check_output("curl -sSg %s", address))["data"]["result"]


def gateways_nodes():
    return json.loads(host("control").file("/etc/rackwright/gateway/routes.json").content)["fronts"]


def gpu_process_count():
    return len(
        set(host(NODE).check_output("nvidia-smi --query-compute-apps=pid --format=csv,noheader").split())
    )


def start_job():
    before = gpu_process_count()
    host(NODE).check_output(
        "id alice || useradd alice; systemd-run --unit=training --uid=alice -p Restart=always python3 -c %s",
        JOB,
    )
    eventually(lambda: gpu_process_count() > before)


def test_the_node_serves():
    if NODE not in [machine.name for machine in all_machines()]:
        lab("add", NODE)
    for machine in ("node01", "node02", "node03", NODE):
        lab("power", "on", machine)
    run = site.play(only=[NODE])
    assert run.results == {NODE: "passed"}, run


def test_a_busy_node_is_not_retired_and_serves_on_beside_the_job():
    start_job()
    job = host(NODE).check_output("systemctl show --value --property=MainPID training")
    run = retire(drain_wait_seconds=2)
    assert run.exit_code != 0
    assert f"python3 (pid {job}, owner alice, in training.service)" in said(run), run
    assert host(NODE).check_output("systemctl show --value --property=MainPID training") == job
    assert chat(NODE)
    assert NODE in site.members()
    assert NAME in load_site([str(INVENTORY)]).nodes


def test_killed_work_stays_dead_and_the_drain_outlasts_a_reboot_and_site_yml(tmp_path):
    host(NODE).check_output(
        f"docker run -d --name notebook --restart always --network none --device nvidia.com/gpu=all {IMAGE}"
    )
    host(NODE).check_output("printf %%s %s >%s && systemctl start feeder", FEEDER, FEEDER_FILE)
    (playbook := tmp_path / "drain.yml").write_text(DRAIN)
    run = play(playbook, "--limit", NAME, drain_wait_seconds=1, drain_kill=NAME, drain_kill_grace_seconds=2)
    assert run.exit_code == 0, run
    assert "docker update --restart=always notebook" in said(run)
    host(NODE).check_output("systemctl start feeder rackwright-model@0")
    assert not any(
        host(NODE).service(each).is_running for each in ("training", "feeder", "rackwright-model@0")
    )
    assert host(NODE).check_output("docker ps --format {{.Names}}") == "rackwright-dcgm-exporter"
    eventually(lambda: query(f'node:state{{node="{NAME}",state="maintenance"}}'), pause_seconds=2)

    reboot(NODE)
    assert "It is drained for planned work" in site.play(only=[NODE]).setback(NODE)
    assert host(NODE).check_output("docker ps --format {{.Names}}") == "rackwright-dcgm-exporter"

    run = play("playbooks/undrain.yml", "--limit", NAME)
    assert run.exit_code == 0, run
    assert chat(NODE)
    assert not host(NODE).run("grep -r /drained /etc/systemd/system").stdout
    assert host(NODE).service("feeder").is_running
    host(NODE).check_output(f"docker rm notebook && systemctl stop feeder && rm {FEEDER_FILE}")


def test_a_container_without_gpus_is_in_the_way_too():
    idle = "import time; time.sleep(3600)"
    host(NODE).check_output(
        f"docker run -d --name wiki --network none --entrypoint python3 {IMAGE} -c %s", idle
    )
    run = retire("--check")
    host(NODE).check_output("docker rm --force wiki")
    assert (run.exit_code != 0, "would end with it: wiki" in said(run)) == (True, True), run


def test_a_half_upgraded_node_is_not_undrained():
    host(NODE).check_output(f"install -D /dev/null {JOURNAL}")
    run = play("playbooks/undrain.yml", "--limit", NAME)
    host(NODE).check_output(f"rm {JOURNAL}")
    assert (run.exit_code != 0, "Its upgrade has not ended" in said(run)) == (True, True), run
    assert play("playbooks/undrain.yml", "--limit", NAME).exit_code == 0


def test_check_mode_and_a_false_confirmation_change_nothing():
    before = configuration(NODE), undisturbed_marks(NODE)
    run = retire("--check")
    assert (run.exit_code, "be powered off" in said(run)) == (0, True), run
    run = retire(retire_confirmed_off=NAME)
    assert (run.exit_code != 0, "is not off: it answers" in said(run)) == (True, True), run
    assert (configuration(NODE), undisturbed_marks(NODE)) == before
    assert NAME in load_site([str(INVENTORY)]).nodes


def test_a_retired_node_is_off_and_out_of_everything():
    report = site.report(NODE)
    run = retire()
    assert run.exit_code == 0, run
    assert site.run("rackwright", "lab", "ssh", NODE, "--", "true").exit_code != 0
    assert NAME not in site.status()["nodes"]
    assert NAME not in gateways_nodes()
    eventually(lambda: not query(f'up{{node="{NAME}"}} or ALERTS{{node="{NAME}"}}'), 60, pause_seconds=2)
    assert not site.reports(NODE).exists()
    kept = max((CHECKOUT / "reports/retired" / NAME).glob("*/report.json"))
    assert json.loads(kept.read_text()) == report
    assert NAME not in (CHECKOUT / "reports/index.html").read_text()


def test_it_stays_retired_even_with_an_older_copy_of_the_inventory(tmp_path):
    run = site.play(only=[NODE])
    assert (run.exit_code, run.results, f"left out: {NAME}" in run.output) == (0, {}, True), run
    older = copytree(INVENTORY, tmp_path / "older", ignore=ignore_patterns("retired.txt"))
    run = retire("-i", older, retire_confirmed_off=NAME)
    assert "retired, but not listed" in said(run), run
    run = retire()
    assert run.exit_code == 0, run
    assert NAME not in site.status()["nodes"]


def test_switched_on_it_has_no_credentials_no_work_and_its_lowest_limits():
    run = play("playbooks/reinstate.yml", reinstate_nodes=NAME)
    assert run.exit_code == 0, run
    assert site.status()["nodes"][NAME]["state"] == "reserved"
    lab("power", "on", NODE)
    eventually(lambda: max(limits_watts(NODE)) <= 150)
    assert (
        not host(NODE).run("grep -rlE 'PRIVATE KEY|BEGIN CERT' /etc/rackwright /var/lib/rackwright*").stdout
    )
    assert "rackwright-model" not in host(NODE).check_output("docker ps")


def test_reinstated_it_is_qualified_anew_and_serves():
    run = site.play(only=[NODE])
    assert run.results == {NODE: "passed"}, run
    assert gemm_calls(NODE)
    assert chat(NODE)
    assert NAME in gateways_nodes()


def test_a_dead_node_keeps_its_watts_until_it_is_confirmed_off():
    lab("power", "off", NODE)
    eventually(lambda: not site.status()["nodes"][NAME]["online"], pause_seconds=1)
    run = retire()
    assert (run.exit_code != 0, "may still draw power" in said(run)) == (True, True), run
    assert NAME in site.status()["nodes"]
    run = retire(retire_confirmed_off=NAME)
    assert run.exit_code == 0, run
    assert NAME not in site.status()["nodes"]
    assert NAME not in gateways_nodes()
    assert len(list((CHECKOUT / "reports/retired" / NAME).iterdir())) >= 2
