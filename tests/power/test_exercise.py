import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from rackwright.power.agent.exercise import Exercise
from tests.power.rig import eventually
from tests.qual.simulated import Node, card

_AGENT = """
import sys, threading, time, pynvml
from rackwright.power.agent.exercise import Exercise

pynvml.nvmlInit()
card = pynvml.nvmlDeviceGetHandleByIndex(1)
exercise = Exercise()
exercise.update([pynvml.nvmlDeviceGetUUID(card)])
while pynvml.nvmlDeviceGetPowerUsage(card) < 300_000 and threading.active_count() > 1:
    time.sleep(0.05)
pids = [each.pid for each in pynvml.nvmlDeviceGetComputeRunningProcesses(card)]
print("numpy" in sys.modules, *pids, flush=True)
sys.stdin.read()
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_loads_start_and_end_with_their_cards(tmp_path):
    def pid_of(uuid):
        return eventually(lambda: (tmp_path / uuid).exists() and (tmp_path / uuid).read_text().strip())

    with closing(Exercise(["sh", "-c", f'echo $$ > "{tmp_path}/$0"; exec sleep 100'])) as exercise:
        exercise.update(["one", "two"])
        one, two = pid_of("one"), pid_of("two")
        exercise.update(["two"])
        eventually(lambda: not is_running(one))
        assert is_running(two)
    assert not is_running(two)


def test_a_load_that_fails_is_logged_and_not_started_again(caplog):
    with closing(Exercise(["sh", "-c", "echo no CUDA here; exit 1"])) as exercise:
        exercise.update(["one"])
        eventually(lambda: caplog.messages)
        exercise.update(["one"])
    assert caplog.messages == ["one: the load on it failed: no CUDA here"]


@pytest.mark.slow
def test_the_load_draws_power_on_its_card_and_dies_with_the_agent(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = Node(tmp_path, [card(), card()]).environment
    with subprocess.Popen([sys.executable, "-c", _AGENT], env=environment, **pipes) as agent:
        has_numpy, pid = agent.stdout.readline().split()
        assert (has_numpy, is_running(pid)) == ("False", True)
        agent.kill()
    eventually(lambda: not is_running(pid))
