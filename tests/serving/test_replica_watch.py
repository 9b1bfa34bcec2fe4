"""Hangs, drains and the excerpt of a failed engine's log."""

import socket
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from rackwright.power.agent import workloads
from rackwright.serving.replicas import watch
from rackwright.serving.replicas.cards import Card, without_engine
from rackwright.serving.replicas.engine import Activity, Engine, EngineError, parse_activity
from rackwright.serving.replicas.engine_log import EngineLog
from rackwright.serving.replicas.programs import EXIT_SECONDS


class SilentEngine:
    """It answers no question, and makes `pace` tokens between two looks."""

    def __init__(self, waiting, pace=0, is_healthy=True):
        self.waiting, self.pace, self.tokens, self.is_healthy = waiting, pace, 0, lambda: is_healthy

    def connections(self):
        return self.waiting

    def activity(self, _seconds=0):
        self.tokens += self.pace
        return Activity(0, (self.tokens,))

    def complete(self, *_):
        raise EngineError("did not answer")


def watched(engine):
    hang_watch = watch.HangWatch(engine)
    try:
        for _ in range(3):
            hang_watch.check(120)
    except EngineError:
        return "hung"
    return "alive"


@pytest.mark.parametrize(
    ("engine", "verdict"),
    [
        (SilentEngine(waiting=0), "alive"),
        (SilentEngine(waiting=50, pace=1), "alive"),
        (SilentEngine(waiting=1), "hung"),
        (SilentEngine(waiting=0, is_healthy=False), "hung"),
    ],
)
def test_only_an_engine_that_keeps_someone_waiting_with_no_progress_is_hung(engine, verdict):
    assert watched(engine) == verdict


@pytest.mark.parametrize(
    ("in_service", "stop", "is_shutdown", "seconds"),
    [
        (True, None, False, 600),
        (True, None, True, 30),
        (False, None, False, 30),
        (True, "maintenance", False, 30),
        (True, "emergency", True, 5),
    ],
)
def test_an_urgent_stop_shortens_the_drain(in_service, stop, is_shutdown, seconds):
    agent = SimpleNamespace(share=lambda: SimpleNamespace(stop=stop))
    files = SimpleNamespace(is_in_service=in_service, is_stopped_by_agent=bool(stop), agent=agent)
    assert watch.drain_limit_seconds(files, 600, system_is_stopping=is_shutdown) == seconds


def test_urgent_stops_end_inside_the_agents_patience():
    assert watch.EMERGENCY_DRAIN_SECONDS + EXIT_SECONDS < workloads.SHUT_DOWN_PATIENCE_SECONDS
    assert watch.SHORT_DRAIN_SECONDS + EXIT_SECONDS < workloads.DRAIN_PATIENCE_SECONDS / 2


def test_an_emergency_ends_a_drain_that_has_begun(caplog):
    caplog.set_level("INFO")
    limits = iter([0, 600, 0])
    watch.drain(SilentEngine(waiting=2), lambda: next(limits))
    assert "requests cut off: 2" in caplog.text


def test_a_request_counts_before_the_engine_has_read_it():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        path = Path(folder, "engine.sock")
        server.bind(str(path))
        server.listen()
        with socket.socket(socket.AF_UNIX) as client:
            assert Engine(path, "chat").connections() == 0
            client.connect(str(path))
            with server.accept()[0]:
                assert Engine(path, "chat").connections() == 1


def test_requests_are_summed_over_an_engines_labels():
    metrics = """\
# HELP vllm:num_requests_running 7
vllm:num_requests_running{engine="0",model_name="a b"} 2.0
vllm:num_requests_running{engine="1",model_name="a b"} 1.0
vllm:num_requests_waiting{engine="0"} 4.0
"""
    assert parse_activity(metrics).in_flight == 7


def test_where_nvml_lists_no_process_the_rise_in_memory_counts():
    before = [Card(number, "", 2**30, 0, ()) for number in range(3)]
    now = [Card(0, "", 2**30, 2**30, ()), Card(1, "", 2**31, 0, ()), Card(2, "", 2**30, 0, ())]
    assert without_engine(before, now) == [2]


def excerpt(lines, environment=None):
    log = EngineLog(environment or {})
    for line in lines:
        log.add(line)
    return log.excerpt()


def test_the_root_cause_outlives_the_tracebacks_of_an_engines_parents():
    worker = "(Worker_TP0 pid=91) ERROR 12-25 20:00:01 [multiproc_executor.py:857] "
    cause = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 224.00 MiB."
    lines = excerpt(
        [
            "(APIServer pid=1) WARNING 12-25 20:00:00 [x.py:1] failed to import an optional kernel",
            worker + "Traceback (most recent call last):",
            worker + '    raise ValueError("error: only source code")',
            *[worker + cause] * 4,
            *['(APIServer pid=1)   File "/usr/lib/python3.12/contextlib.py", line 210, in __aenter__'] * 500,
            "(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above.",
        ]
    )
    assert lines[:3] == ["...", cause, "..."]
    assert (len(lines), lines[-1][:25]) == (9, "RuntimeError: Engine core")


@pytest.mark.parametrize(
    "cause",
    [
        "alloc_buffer: allocating 9 MiB on device 0: cudaMalloc failed: out of memory",
        "warning: no usable GPU found, --gpu-layers option will be ignored",
    ],
)
def test_the_cause_in_llama_cpps_log_is_kept(cause):
    assert cause in excerpt(["loading", cause, *["cleaning up"] * 20])


def test_a_log_shows_no_secret_and_cannot_steer_the_terminal():
    assert excerpt(["\x1b[1;36mkey=swordfish\x1b]0;x\x07"], {"MY_KEY": "swordfish"}) == ["key=********?]0;x?"]
