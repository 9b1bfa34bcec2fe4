"""`rackwright bench`, against a small server on loopback."""

import asyncio
import json
import os
import signal
import socket
import sys
import threading
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web

from qual.errors import InputError
from rackwright.cli import main, remote
from rackwright.cli.bench_endpoint import ServerOptions
from rackwright.cli.bench_site import read_site
from tests.bench.mock_endpoint import Server, answer
from tests.bench.reported import busy_rack, status_of

KEY = "k" * 32
INVENTORY = """
all: {vars: {gateway_port: 9443, gateway_clients: [elsewhere, pat]}}
control: {hosts: {jump.invalid: }}
gpu_nodes:
  hosts: {n0.invalid: {node_profile: rtx4090x4}}
  vars: {serving_models: {chat: {source: owner/model, context_tokens: 512}}}
"""


ANSWER = answer(0, 0, tokens=7)


@pytest.fixture
def server():
    """In a thread, since the command runs a loop of its own."""
    server, ready = Server(ANSWER), Future()

    async def serve():
        async with server.on_loopback() as server.url:
            ready.set_result((asyncio.get_running_loop(), done := asyncio.Event()))
            await done.wait()

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    loop, done = ready.result(60)
    yield server
    loop.call_soon_threadsafe(done.set)
    thread.join()


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    """Runs in a folder that holds only trace.jsonl, of three requests."""
    lines = (
        {"timestamp": 10 * at, "input_length": 600, "output_length": 7, "hash_ids": [0, at + 1]}
        for at in range(3)
    )
    (tmp_path / "trace.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RACKWRIGHT_API_KEY", raising=False)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["rackwright", "bench", *arguments.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        parsed = json.loads(out) if out and "--json" in arguments else None
        return SimpleNamespace(code=ended.value.code, out=out, err=err, json=parsed)

    return run


@pytest.fixture
def replay(bench, server):
    return lambda more="": bench(f"--url {server.url} --model chat --trace trace.jsonl {more}")


@pytest.fixture
def inventory(tmp_path):
    (tmp_path / "site/.operator/keys").mkdir(parents=True)
    (tmp_path / "site/.operator/keys/pat.key").write_text(KEY + "\n")
    (tmp_path / "site/hosts.yml").write_text(INVENTORY)
    return tmp_path / "site"


def test_it_needs_only_a_url_a_model_and_a_trace_and_contacts_nothing_else(replay, server, monkeypatch):
    contacted, connect = set(), socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda own, to: (contacted.add(to), connect(own, to))[1])
    run = replay("--json")
    assert (run.code, run.json["requests"], run.json["failed"], run.json["output_tokens"]) == (0, 3, 0, 21)
    assert 1 <= run.json["peak_concurrency"] <= 3
    assert 0 < run.json["ttft_ms"]["p50"] <= run.json["ttft_ms"]["p75"] <= run.json["ttft_ms"]["p99"]
    assert (run.json["energy"], "raw" in run.json) == (None, False)
    assert {f"http://{host}:{port}/v1" for host, port in contacted} == {server.url}
    assert [each.name for each in Path().iterdir()] == ["trace.jsonl"]


def test_with_no_trace_it_generates_sessions_that_fit_the_server(bench, server):
    server.models = lambda request: web.json_response({"data": [{"id": "chat", "max_model_len": 1024}]})
    run = bench(f"--url {server.url} --model chat --sessions 8 --requests 4 --json")
    assert (run.code, run.json["requests"], run.json["load"]["users"]) == (0, 4, 8)
    assert "context of 1,024 tokens" in " ".join(run.json["workload"]["notes"])


def test_a_context_may_be_written_as_for_fit_and_outranks_the_servers(replay, server):
    server.models = lambda request: web.json_response({"data": [{"id": "chat", "max_model_len": 256}]})
    assert "context of 512 tokens" in replay("--context 0.5k --json").json["workload"]["notes"][0]


def test_a_failed_request_gives_1_and_the_figures(replay, server):
    server.script = lambda body: ANSWER if server.seen[1:] else web.Response(status=500)
    run = replay("--concurrency 1 --json")
    assert (run.code, run.json["requests"], run.json["failed"]) == (1, 3, 1)


def test_a_server_that_is_not_there_gives_3_and_nulls_and_spares_the_last_report(replay, bench, tmp_path):
    replay("--out run")
    before = (tmp_path / "run/bench.json").read_bytes()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        run = bench(f"--url {url} --model chat --trace trace.jsonl --out run --json")
    assert (run.code, run.json["requests"], run.json["verdict"]) == (3, 0, "incomplete")
    assert run.json["ttft_ms"] == {"p50": None, "p75": None, "p99": None}
    assert "Check that the server runs" in run.err
    assert (tmp_path / "run/bench.json").read_bytes() == before


def test_a_stored_run_is_judged_and_priced_again(replay, bench, tmp_path):
    first = replay("--max-ttft-ms 0.001 --out run --json")
    assert (first.code, first.json["failed"]) == (1, 0)
    assert bench("report run --json").json == first.json
    again = bench("report run --max-ttft-ms 600000 --price-per-gpu-hour 2 --paid-gpus 4 --json")
    assert (again.code, again.json["goodput"]["share"], again.json["cost"]["per_hour"]) == (0, 1, 8)
    (tmp_path / "brief.json").write_text(first.out)
    assert "lacks the raw records" in bench("report brief.json").err
    assert "Time to first token" in bench("compare run brief.json --out both").out
    assert (tmp_path / "both/compare.html").exists()


def test_each_point_of_a_sweep_has_prompts_of_its_own(replay, server, tmp_path):
    run = replay("--concurrency 2,1 --out run --json")
    assert [(each["load"]["users"], each["requests"]) for each in run.json["points"]] == [(1, 3), (2, 3)]
    openings = [json.dumps(each.body["messages"])[:200] for each in server.seen]
    assert [len(set(part)) for part in (openings[:3], openings[3:], openings)] == [1, 1, 2]
    assert len(json.loads((tmp_path / "run/bench.json").read_text())["points"]) == 2


def test_ctrl_c_keeps_what_was_measured(replay, server, tmp_path):
    def interrupt_the_fifth(body):
        if len(server.seen) < 5:
            return ANSWER
        os.kill(os.getpid(), signal.SIGINT)
        return [asyncio.Event()]

    server.script = interrupt_the_fifth
    run = replay("--concurrency 1,2,4 --max-in-flight 1 --out run --json")
    stored = json.loads((tmp_path / "run/bench.json").read_text())
    assert (run.code, stored["output_tokens"]) == (3, 4 * 7)
    assert [each["interrupted"] for each in stored["points"]] == [False, True]


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        ("--max-ttft-ms nan", "--max-ttft-ms is nan"),
        ("--price-per-gpu-hour -1", "--price-per-gpu-hour is -1"),
        ("--seconds inf", "--seconds is inf"),
        ("--concurrency 4,0", "--concurrency is"),
        ("--concurrency 1,999999", "--concurrency is 999999"),
        ("--attainment-percent 90", "needs an objective"),
        ("--price-per-kwh 0.3", "Name the site with -i"),
        ("--price-per-gpu-hour 2", "Give --paid-gpus"),
        ("--warm-up-seconds -1", "--warm-up-seconds is -1"),
        ("--context many", "--context"),
        ("--out trace.jsonl/run", "cannot be written"),
        ("--trace absent.csv", "absent.csv"),
        ("compare a b", "Options go after `compare`"),
    ],
)
def test_bad_input_is_refused_before_any_load(more, complaint, replay, server):
    run = replay(more)
    assert (run.code, run.out, server.seen) == (2, "", [])
    assert complaint in run.err


def test_the_inventory_gives_the_gateway_its_key_and_its_authority(inventory):
    found = read_site([str(inventory)])
    endpoint = ServerOptions().endpoint(found)
    assert (endpoint.url, endpoint.model, endpoint.key) == ("https://jump.invalid:9443/v1", "chat", KEY)
    assert endpoint.ca_file == inventory / ".operator/ca.pem"
    assert ServerOptions("https://JUMP.invalid:9443/v1/", None).endpoint(found) == endpoint
    assert ServerOptions("https://jump.invalid:1/v1", None).endpoint(found).key is None
    with pytest.raises(InputError, match=r'No node serves "other".* chat'):
        ServerOptions(None, "other").endpoint(found)
    (inventory / ".operator/keys/pat.key").unlink()
    with pytest.raises(InputError, match="--key-file"):
        ServerOptions().endpoint(found)


def test_with_an_inventory_it_samples_the_controller(replay, server, inventory, monkeypatch, tmp_path):
    status = status_of(busy_rack(read_site([str(inventory)])[0], card="RTX 4090 (simulated)"))
    controller = SimpleNamespace(ask_json=lambda method, path: status)
    monkeypatch.setattr(remote, "connect_as_operator", lambda sources, timeout_seconds: controller)
    run = replay(f"-i {inventory} --price-per-kwh 0.92 --out run --json")
    assert (run.code, run.json["simulated"], run.json["energy"]["source"]) == (0, True, "cards")
    assert run.json["cost"]["per_hour"] == pytest.approx(1)
    assert "context of 512 tokens" in run.json["workload"]["notes"][0]
    samples = json.loads((tmp_path / "run/bench.json").read_text())["raw"]["telemetry"]["samples"]
    assert samples[0]["nodes"]["n0.invalid"]["draws_watts"] == [200] * 4
    assert {each.headers.get("Authorization") for each in server.seen} == {None}  # it is not the gateway
