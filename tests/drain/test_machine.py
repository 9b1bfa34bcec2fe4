"""The drain's view of a machine: real processes of the test's own, and scripts in place of the programs."""

import json
import signal
import subprocess
from dataclasses import replace

import pytest

from rackwright.drain.machine import Machine, Unit, parse_units, read_process
from rackwright.drain.work import DrainError, Process, parse_container

DOCKER_RUNS = "printf 'Id=docker.service\\nActiveState=active\\nSubState=running\\n'"


@pytest.fixture
def job():
    with subprocess.Popen(["/bin/sleep", "60"]) as child:
        yield child
        child.kill()


@pytest.fixture
def programs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(**scripts):
        for name, script in scripts.items():
            (path := tmp_path / name.replace("_", "-")).write_text(f"#!/bin/sh\n{script}\n")
            path.chmod(0o755)

    return install


def inspected(environment=None, **host):
    return {"Id": "a1", "Name": "/box", "Config": {"Env": environment, "Labels": None}, "HostConfig": host}


def test_a_signal_reaches_its_process_and_never_a_later_one_with_that_pid(job):
    machine, process = Machine(), read_process(job.pid)
    machine.signal(replace(process, started_ticks=process.started_ticks - 1), signal.SIGKILL)
    machine.signal(Process(job.pid), signal.SIGKILL)
    machine.signal(process, signal.SIGTERM)
    assert job.wait() == -signal.SIGTERM
    assert not machine.is_alive(process)


def test_processes_that_compute_or_draw_are_listed(job, programs, tmp_path):
    programs(nvidia_smi=f'[ "$1" = -q ] && echo "    Process ID   : 4194304" || echo {job.pid}')
    found = Machine(tmp_path).gpu_processes()
    assert [(each.pid, each.name) for each in found] == [(job.pid, "sleep"), (4194304, "")]


@pytest.mark.parametrize("scripts", [{}, {"nvidia_smi": "echo Driver/library version mismatch; exit 18"}])
def test_without_nvidia_smi_an_open_device_gives_a_process_away(job, programs, tmp_path, scripts):
    programs(**scripts)
    assert Machine(tmp_path).gpu_processes() == []
    (tmp_path / f"{job.pid}/fd").mkdir(parents=True)
    (tmp_path / f"{job.pid}/fd/7").symlink_to("/dev/nvidia-uvm")
    assert [each.pid for each in Machine(tmp_path).gpu_processes()] == [job.pid]


@pytest.mark.parametrize(
    "docker", ["exit 1", '[ "$1" = ps ] && echo a1 || echo "[]"', '[ "$1" = ps ] && echo a1 || echo Error']
)
def test_a_docker_that_gives_no_answer_is_not_an_empty_one(programs, docker):
    programs(systemctl=DOCKER_RUNS, docker=docker)
    with pytest.raises(DrainError, match="journalctl"):
        Machine().containers()


def test_docker_is_asked_only_while_it_runs(programs):
    programs(systemctl=DOCKER_RUNS, docker=f"[ $1 = ps ] && echo a1 || echo '{json.dumps([inspected()])}'")
    assert [each.name for each in Machine().containers()] == ["box"]
    programs(systemctl=DOCKER_RUNS.replace("=active", "=inactive"))
    assert Machine().containers() == []


@pytest.mark.parametrize(
    ("container", "was_given_gpus"),
    [
        (inspected(DeviceRequests=[{"Driver": "", "Count": -1, "Capabilities": [["gpu"]]}]), True),
        (inspected(DeviceRequests=[{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=all"]}]), True),
        (inspected(Devices=[{"PathOnHost": "/dev/nvidia0"}]), True),
        (inspected(["NVIDIA_VISIBLE_DEVICES=0"], Runtime="nvidia"), True),
        (inspected(["PGDATA=/gpu"], Runtime="nvidia"), False),
        (inspected(["NVIDIA_VISIBLE_DEVICES=void"], Runtime="nvidia"), False),
        (inspected(["NVIDIA_VISIBLE_DEVICES=all"], Runtime="runc"), False),
        (inspected(DeviceRequests=[{"Driver": "cdi", "DeviceIDs": ["vendor.invalid/nic=0"]}]), False),
    ],
)
def test_which_containers_were_given_gpus(container, was_given_gpus):
    assert parse_container(container).was_given_gpus == was_given_gpus


@pytest.mark.parametrize(
    ("cgroup", "service"),
    [
        ("0::/system.slice/a.service\n", "a.service"),
        ("0::/system.slice/system-b.slice/b@1.service/worker\n", "b@1.service"),
        ("0::/user.slice/user-1000.slice/user@1000.service/app.slice/a.service\n", None),
        ("0::/system.slice/docker-a1.scope/system.slice/cron.service\n", None),
        ("0::/machine.slice/box.scope/system.slice/rackwright-agent.service\n", None),
    ],
)
def test_only_the_hosts_own_services_count_as_a_processs_service(cgroup, service):
    assert Process(2, cgroup=cgroup).service == service


def test_a_unit_that_waits_to_start_again_runs_and_has_no_invocation():
    shown = (
        "Id=a.service\nActiveState=activating\nSubState=auto-restart\nInvocationID=7\nUnitFileState=enabled\n\n"
        "Id=b.timer\nActiveState=failed\nSubState=failed\nInvocationID=8\nUnitFileState=\n"
    )
    assert parse_units(shown) == {"a.service": Unit(True, True, ""), "b.timer": Unit(False, False, "8")}
