"""`rackwright-serving run`, with the engines' stand-ins on simulated cards, and a `docker` that runs them."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from rackwright.lab.mirror import hub
from rackwright.lab.simulator.environment import simulated_environment
from rackwright.lab.simulator.node import SimulatedNode
from rackwright.power.job_marks import Mark, Marks
from rackwright.serving.replicas.records import Ledger, Policy, Spec
from tests.lab.driving import eventually
from tests.serving.engine_stand_ins import LLAMA_CPP, PROGRAMS, VLLM, Engine, command_for
from tests.serving.replica_fakes import launch, node_files

pytestmark = pytest.mark.slow

DOCKER = f"""\
#!/bin/bash
case $1 in
  stop) kill -KILL "$(cat "$ROOT/pid")" ;;
  run)
    echo "$@" >"$ROOT/arguments"; echo $$ >"$ROOT/pid"; shift
    while [[ $1 == -* ]]; do
      case $1 in
        --env-file=*) while read -r line; do export "$line"; done <"${{1#*=}}" ;;
        --device=*) cards+=${{cards:+,}}${{1##*=}} ;;
      esac; shift
    done
    CUDA_VISIBLE_DEVICES=${{WRONG_CARD:-$cards}} exec {sys.executable} -m "rackwright.lab.stand_ins.$@" ;;
esac
"""
RUN = """
from rackwright.serving.replicas import __main__, supervisor, watch
supervisor.WATCH_SECONDS, watch.GRACE_SECONDS, watch.POLL_SECONDS = 0.1, 0.1, 0.02
__main__.main()
"""
BUS_IDS = """
from qual.hardware.nvml import Nvml
with Nvml() as nvml:
    print(*(f"{gpu.bus_id},{gpu.uuid}" for gpu in nvml.gpus()))
"""


class Node:
    def __init__(self, root, stack):
        self.root, self.files, self._stack = root, node_files(root), stack
        for name, script in {"docker": DOCKER, "systemctl": "#!/bin/sh\necho running\n"}.items():
            (root / name).write_text(script)
            (root / name).chmod(0o755)
        hub.build_hub(root / "hub")
        simulated = simulated_environment(
            SimulatedNode(gpus=[{"model": "rtx4090"}] * 4), root, timing_only=True
        )
        self.environment = os.environ | simulated | {"ROOT": str(root)}
        self.environment["PATH"] = f"{root}:{self.environment['PATH']}"

    def start(self, entry, gpu=1, variables=None, **policy):
        (weights,) = (self.root / "hub" / entry["source"] / "resolve").iterdir()
        command = command_for(entry, weights=weights, path=self.files.socket(gpu), concurrency=1)
        environment = {"SIMULATED_LOAD_SECONDS": "0", "SIMULATED_TOKEN_SECONDS": "0.002"} | (variables or {})
        image = PROGRAMS[entry.get("engine", "vllm")]
        run = launch(gpus=(gpu,), image=image, arguments=command.arguments, environment=environment)
        self.files.save_ledger(Ledger(policy=Policy(gpu_count=4, **policy)))
        self.files.begin_trial(Spec(launch=run, weights=weights, cache=self.root / "cache"))
        words = [sys.executable, "-c", RUN, "--root", self.root, "run", str(gpu)]
        unit = subprocess.Popen(words, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self._stack.enter_context(unit)
        self._stack.callback(unit.terminate)
        return unit

    def serving(self, entry, **settings):
        unit = self.start(entry, **settings)
        eventually(lambda: self.files.ready_slots() or unit.poll() is not None, 60, 0.02)
        assert self.files.ready_slots() == {1}, unit.stdout.read()
        return unit, Engine(unit, self.files.socket(1), {})

    def failure_of(self, unit, slot=1):
        assert (unit.wait(60), self.files.ready_slots()) == (1, set())
        return self.files.failure(slot)


@pytest.fixture
def node():
    # pytest's own folders are too long for a socket's path.
    with tempfile.TemporaryDirectory() as root, ExitStack() as stack:
        yield Node(Path(root), stack)


def stream(engine, tokens):
    question = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": tokens, "stream": True}
    question["ignore_eos"] = True
    return engine.send("/v1/chat/completions", question)


@pytest.mark.parametrize("entry", [VLLM, LLAMA_CPP])
def test_a_stop_takes_no_new_request_and_lets_a_stream_finish(node, entry):
    unit, engine = node.serving(entry)
    assert node.files.status(1).figures.tokens_per_second > 0
    assert node.files.socket(1).stat().st_mode & 0o777 == 0o660
    with stream(engine, 400) as answer:
        unit.terminate()
        eventually(lambda: not node.files.ready_slots(), 60, 0.01)
        assert b'"finish_reason": "length"' in answer.read()
    assert b"requests cut off: 0" in unit.stdout.read()
    assert unit.wait() == 0


def test_cards_go_by_the_agents_numbers_and_a_dead_engine_is_no_longer_ready(node):
    found = subprocess.check_output([sys.executable, "-c", BUS_IDS], env=node.environment, text=True).split()
    bus_ids, uuids = zip(*(each.split(",") for each in found), strict=True)
    node.files.agent.save_binding(bus_ids[::-1])
    unit, _ = node.serving(VLLM, variables={"MY_API_KEY": "not-for-others"})
    arguments = (node.root / "arguments").read_text()
    assert [word for word in arguments.split() if "gpu=" in word] == [f"--device=nvidia.com/gpu={uuids[2]}"]
    assert "--network=none" in arguments
    assert "not-for-others" not in arguments
    os.kill(int((node.root / "pid").read_text()), signal.SIGKILL)
    assert "chat on GPU 1" in node.failure_of(unit)


def test_a_broken_model_fails_with_the_cause_from_its_log(node):
    failure = node.failure_of(node.start({"source": hub.BROKEN_MODEL}))
    assert failure.startswith("chat on GPU 1 exited with code 1.")
    assert "SafetensorError" in failure


def test_an_engine_that_answers_from_elsewhere_is_not_ready(node):
    failure = node.failure_of(node.start(LLAMA_CPP, variables={"WRONG_CARD": "3"}))
    assert "holds no memory on GPU 1" in failure


def test_a_load_that_takes_too_long_fails(node):
    unit = node.start(VLLM, variables={"SIMULATED_LOAD_SECONDS": "600"}, start_timeout_seconds=1)
    assert "raise serving_start_timeout_seconds" in node.failure_of(unit)


def test_a_slot_with_no_model_ends_with_the_code_that_its_unit_expects(node):
    program = [sys.executable, "-m", "rackwright.serving.replicas", "--root", node.root]
    code = subprocess.run([*program, "run", "2"], capture_output=True).returncode
    unit = (Path(__file__).parents[2] / "roles/serving/files/rackwright-model@.service").read_text()
    assert f"SuccessExitStatus={code}\nRestartPreventExitStatus={code}\n" in unit
    assert json.loads(subprocess.check_output([*program, "status", "--json"]))["replicas"] == []


def test_a_job_on_its_card_sends_it_to_rest_after_its_stream_and_keeps_it_there(node):
    unit, engine = node.serving(VLLM)
    with stream(engine, 400) as answer:
        Marks(node.root).put("7", Mark("ana", [1]))
        eventually(lambda: not node.files.ready_slots(), 60, 0.01)
        assert b'"finish_reason": "length"' in answer.read()
    assert (unit.wait(60), node.files.rests.noted_slots()) == (0, [1])
    unit = node.start(VLLM)
    assert b"resting" in unit.stdout.readline()
    Marks(node.root).remove("7")
    eventually(node.files.ready_slots, 60, 0.02)
    assert node.files.rests.noted_slots() == []
