"""A fleet with every kind of trouble, provisioned from the built wheel. The tests run in order."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from rackwright.lab.mirror.content import MODEL
from tests.lab.driving import (
    CHECKOUT,
    Site,
    boot_id,
    cards,
    chat,
    configuration,
    eventually,
    gemm_calls,
    host,
    lab,
    limits_watts,
    reboot,
    serves_iperf3,
)

pytestmark = pytest.mark.lab

CORRUPTING_NODE = """\
gpus:
  - {model: rtx4090, power_limit_watts: 500}
  - {model: rtx4090}
  - {model: rtx4090, faults: {corrupt: flip}}
  - {model: rtx4090}
"""
STUCK_NODE = CORRUPTING_NODE.replace(
    "faults: {corrupt: flip}", "power_limit_watts: 480, faults: {ignores_limit: true}"
)
TRAINING_SCRIPT = """\
import ctypes, time
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1) == 0
time.sleep(3600)
"""
SECRET = "hf_not_to_be_seen"
OWN_DOCKER_SETTINGS = {"log-opts": {"max-size": "7m"}, "insecure-registries": ["own.example.invalid"]}


@pytest.fixture(scope="module")
def site(lab_removed_afterwards, tmp_path_factory):
    """A folder from `rackwright init`, of a plain install of the wheel, in which the lab was started."""
    scratch = tmp_path_factory.mktemp("wheel")
    shell = Site(scratch)
    shell.succeed(sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch, CHECKOUT)
    shell.succeed(sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = (sys.executable, "-m", "pip", "--python", "venv/bin/python")
    pins = ("--constraint", CHECKOUT / "constraints.txt")
    shell.succeed(*pip, "install", "--no-compile", *pins, *scratch.glob("*.whl"))
    shell.succeed(scratch / "venv/bin/rackwright", "init", "site")
    site = Site(scratch / "site", programs=scratch / "venv/bin")
    assert "329 W" in site.succeed("rackwright", "check").output

    (scratch / "corrupting.yml").write_text(CORRUPTING_NODE)
    site.succeed("rackwright", "lab", "up", "--replace", "--node", scratch / "corrupting.yml")
    # The demo's fleet has the monitoring. This one shows that a site can do without.
    (site.folder / ".lab/group_vars/all/unwatched.yml").write_text("monitoring_enabled: false\n")
    return site


@pytest.fixture(scope="module")
def first(site):
    """The first run, and how things stood before it."""
    (site.folder / "stuck.yml").write_text(STUCK_NODE)
    lab("add", "stuck", "--node", site.folder / "stuck.yml", "--driver", "nvidia")
    lab("add", "dark")
    lab("power", "off", "dark")
    lab("add", "locked", "--secure-boot")
    lab("add", "foreign")
    host("foreign").check_output("sed -i 's/^VERSION_ID=.*/VERSION_ID=12/' /usr/lib/os-release")
    lab("add", "adopted", "--driver", "ubuntu")
    host("adopted").check_output(
        "mkdir /etc/docker && echo %s > /etc/docker/daemon.json", json.dumps(OWN_DOCKER_SETTINGS)
    )
    host("adopted").check_output(
        "dpkg --remove nvidia-driver-590-open nvidia-utils-590"
    )  # a headless install
    lab("add", "busy", "--driver", "nvidia")
    host("busy").check_output(
        "useradd alice && systemd-run --unit=training --uid=alice python3 -c %s",
        TRAINING_SCRIPT,
    )
    script = eventually(lambda: host("busy").check_output("nvidia-smi --query-compute-apps=pid"))
    return SimpleNamespace(
        script=script,
        boot_ids={name: boot_id(name) for name in ("adopted", "busy")},
        configurations={name: configuration(name) for name in ("locked", "foreign")},
        reloads=reloads("busy"),
        run=site.play(),
    )


def reloads(machine):
    return host(machine).check_output("journalctl _PID=1 --output=cat").count("Reloading")


def test_the_rest_finish_and_the_run_fails(site, first):
    assert first.run.results == {
        "node01": "failed",
        "stuck": "failed",
        "dark": "unreachable",
        "locked": "failed",
        "foreign": "failed",
        "adopted": "passed",
        "busy": "deferred",
    }, first.run
    assert first.run.exit_code != 0
    assert site.members() == ["adopted"]
    assert chat("adopted")
    assert site.status()["nodes"]["dark.lab.invalid"]["reserved_watts"] == [450] * 4


def test_a_corrupting_gpu_keeps_its_node_limited_and_out_of_service(site, first):
    assert "failed at qualify: GPU 2" in first.run.setback("node01")
    assert [gpu["verdict"] for gpu in site.report("node01")["gpus"]] == ["pass", "pass", "fail", "pass"]
    assert limits_watts("node01") == [450] * 4
    host("node01").check_output("systemctl start rackwright-model@0")
    assert not host("node01").service("rackwright-model@0").is_running


def test_a_card_that_ignores_its_limit_is_not_burnt_and_its_siblings_stay_limited(first):
    assert "reads back 480 W" in first.run.setback("stuck")
    assert "stuck.lab.invalid is above its share" in first.run.output
    assert gemm_calls("stuck") == 0
    reboot("stuck")
    assert limits_watts("stuck") == [450, 450, 480, 450]


def test_a_busy_node_gets_its_limits_and_nothing_else(first):
    assert f"python3 (pid {first.script}) of user alice" in first.run.setback("busy")
    assert host("busy").process.get(pid=int(first.script)).user == "alice"
    assert limits_watts("busy") == [450] * 4
    assert all(card.persistence for card in cards("busy"))
    assert host("busy").service("rackwright-agent").is_running
    assert gemm_calls("busy") == 0
    assert boot_id("busy") == first.boot_ids["busy"]
    assert reloads("busy") == first.reloads
    assert reloads("adopted") > first.reloads
    assert not host("busy").exists("docker")


@pytest.mark.parametrize(("name", "cause"), [("locked", "Secure Boot is on"), ("foreign", "runs debian-12")])
def test_an_unfit_node_is_stopped_before_any_change(first, name, cause):
    assert cause in first.run.setback(name)
    assert configuration(name) == first.configurations[name]


def test_ubuntus_driver_is_adopted_and_held_against_its_transition_to_595(first):
    machine = host("adopted")
    assert boot_id("adopted") == first.boot_ids["adopted"]
    assert not machine.package("nvidia-open").is_installed
    assert all(card.persistence for card in cards("adopted"))
    assert "nvidia-utils-590" in machine.check_output("apt-mark showhold")
    assert machine.run("apt-get install --yes nvidia-driver-590-open=590.48.01-0ubuntu0.24.04.5").failed
    assert machine.package("libnvidia-compute-590").is_installed


@pytest.mark.usefixtures("first")
def test_existing_docker_settings_are_merged():
    assert json.loads(host("adopted").file("/etc/docker/daemon.json").content_string) == {
        "log-opts": {"max-size": "7m"},
        "insecure-registries": ["own.example.invalid", "mirror.lab.invalid"],
        "features": {"cdi": True},
    }


@pytest.mark.usefixtures("first")
@pytest.mark.exhaustive
def test_the_table_is_shown_even_when_the_only_node_is_unreachable(site):
    run = site.play(only=["dark"])
    assert run.exit_code != 0
    assert run.results == {"dark": "unreachable"}


@pytest.mark.usefixtures("first")
def test_a_mistake_in_the_inventory_stops_the_run_before_any_node(site):
    hosts = site.folder / ".lab/hosts.yml"
    correct = hosts.read_text()
    hosts.write_text(correct.replace("B: L2", "B: L4", 1))
    run = site.play(only=["adopted"])
    hosts.write_text(correct)
    assert run.exit_code != 0
    assert 'circuit "L4", which does not exist' in " ".join(run.output.split())
    assert "Observe" not in run.output


def set_host_variables(site, machine, **variables):
    file = site.folder / ".lab/host_vars" / f"{machine}.lab.invalid.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(variables))


@pytest.fixture(scope="module")
def second(site, first):
    """Two nodes lose power, one of them in a soak. A third asks for a driver that is not on offer."""
    lab("power", "on", "dark")
    set_host_variables(site, "dark", nvidia_driver_version="590.44.01")
    set_host_variables(site, "node01", qualify_level="soak", qualify_soak_hours=8)
    burnt_before = gemm_calls("node01")
    with ThreadPoolExecutor() as background:
        run = background.submit(site.play, only=["node01", "dark", "adopted"])
        try:
            eventually(lambda: gemm_calls("node01") > burnt_before or run.done(), seconds=600)
            server = host("control").check_output("systemctl show rackwright-iperf3").splitlines()
            command = host("node01").run("pgrep -af '[q]ual run'").stdout
        finally:
            lab("power", "off", "node01")
            lab("power", "off", "adopted")
    return SimpleNamespace(run=run.result(), server=server, command=command)


@pytest.mark.exhaustive
def test_nodes_that_die_during_a_run_are_in_its_table(second):
    results = {"node01": "unreachable", "dark": "failed", "adopted": "unreachable"}
    assert second.run.results == results, second.run
    assert second.run.exit_code != 0
    assert "lost under load" in second.run.setback("node01")


@pytest.mark.exhaustive
def test_the_network_tests_server_is_gone_though_the_node_that_started_it_died(second):
    assert "--duration=28800s" in second.command
    assert "ActiveState=active" in second.server
    assert any(line.startswith("RuntimeMaxUSec=9h") for line in second.server)
    assert not serves_iperf3()


@pytest.mark.exhaustive
def test_a_version_that_the_repository_lacks_installs_no_other(second):
    assert "apt offers 595.84-0ubuntu1, not 590.44.01" in second.run.setback("dark")
    assert not host("dark").package("nvidia-open").is_installed


@pytest.fixture(scope="module")
def third(site, second):
    """Both have power again, and one of them another disk. The busy node is named."""
    lab("power", "on", "node01")
    lab("power", "on", "adopted")
    host("adopted").check_output("echo 'Another disk' > /simulated/sys/block/nvme0n1/device/model")
    set_host_variables(site, "node01")
    set_host_variables(site, "dark", site_allow_reboot=False)
    set_host_variables(site, "busy", qualify_nccl=True, qualify_network=False)
    set_host_variables(
        site,
        "adopted",
        qualify_again=True,
        serving_models={"chat": {"source": MODEL, "arguments": ["--swap-space", "100% $HOME"]}},
        serving_hub_token=SECRET,
    )
    return SimpleNamespace(
        dark_boot_id=boot_id("dark"),
        run=site.play("--diff", only=["node01", "dark", "adopted", "busy"], site_disturb="busy.lab.invalid"),
    )


@pytest.mark.exhaustive
def test_a_node_that_lost_power_under_load_is_told_so_by_its_next_run(site, third):
    assert "failed at qualify: GPU 2" in third.run.setback("node01"), third.run
    told = [each["message"] for each in site.report("node01")["findings"] if each["check"] == "earlier_run"]
    assert len(told) == 1
    assert re.search("died during .+, and the node has restarted since", told[0])


@pytest.mark.exhaustive
def test_a_node_that_may_not_reboot_is_deferred(third):
    assert "deferred at provision: It needs a reboot" in third.run.setback("dark")
    assert boot_id("dark") == third.dark_boot_id


@pytest.mark.exhaustive
def test_a_busy_node_that_is_named_is_finished_around_the_script(site, first, third):
    assert third.run.results["busy"] == "passed", third.run
    assert gemm_calls("busy") > 0
    assert boot_id("busy") == first.boot_ids["busy"]
    assert not host("busy").file("/var/lib/rackwright/qualification/passed.json").exists  # until it is free
    seen = site.report("busy")["measurements"]
    assert seen["all_reduce"]["result"]["messages"]
    assert seen["settings"]["iperf_server"] is None


@pytest.mark.exhaustive
def test_a_node_with_other_hardware_is_tested_again_and_its_earlier_report_kept(site, third):
    assert "adopted.lab.invalid was qualified again, because its CPU, memory, disks" in third.run.output
    assert "network cards changed, and qualify_again is set." in third.run.output
    assert gemm_calls("adopted") > 0
    report = site.report("adopted")
    assert report["verdict"] == "pass"
    assert set(report["measurements"]["baseline"]["history"]) == {card.uuid for card in cards("adopted")}
    assert len(list(site.reports("adopted").glob("history/*/report.json"))) == 1
    assert len(host("adopted").file("/var/lib/rackwright/qualification/history").listdir()) > 1


@pytest.mark.exhaustive
def test_a_bad_flag_shows_the_engines_log_and_no_secret(third):
    assert "unrecognized arguments: --swap-space 100% $HOME" in third.run.setback("adopted")
    assert SECRET not in third.run.output


@pytest.mark.usefixtures("first")
@pytest.mark.exhaustive
def test_without_the_control_host_no_node_is_changed(site):
    lab("power", "off", "control")
    run = site.play(only=["node01", "dark"])
    assert run.results == {"node01": "failed", "dark": "failed"}
    assert run.exit_code != 0
    assert "control.lab.invalid does not answer" in run.setback("node01")
    assert "controller is not ready" in run.setback("dark")
    assert run.changes == {}
    assert limits_watts("node01") == [450] * 4
