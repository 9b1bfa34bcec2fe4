"""`rackwright capacity validate`, on the fleet in memory."""

import io
import json
import os
import signal
import sys
from types import SimpleNamespace

import pytest

from rackwright.bench.endpoint import Offer
from rackwright.capacity.validation.clock import WallClock
from rackwright.capacity.validation.storage import Folder
from rackwright.cli import capacity_validate_run, main
from rackwright.power.controller import commands
from tests.capacity.validation.fleet import site_of, three

QUICK = (
    "--out out --sessions 2 --users-per-node 8 --warm-up-seconds 4 --step-seconds 3 --drill-seconds 1 "
    "--min-requests 20"
)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def fleet(monkeypatch, tmp_path):
    fleet = three()

    class Clock(WallClock):
        def now(self):
            return fleet.now()

        def sleep(self, seconds):
            fleet.sleep(seconds)
            super().sleep(0)

    async def look(endpoint):
        return Offer(context_tokens=512)

    fleet.find_keys = lambda *_: None
    gateway = SimpleNamespace(url="https://gateway.invalid/v1", is_at=lambda url: False)
    tell = capacity_validate_run._tell
    stand_ins = {
        "bench_site.read_site": lambda sources: (fleet.site, gateway),
        "connect_as_operator": lambda *_: fleet,
        "Gateway": lambda *_: fleet,
        "WallClock": Clock,
        "look": look,
        "_tell": lambda *lines: (fleet.say(lines[0]), tell(*lines)),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(f"{capacity_validate_run.__name__}.{name}", stand_in)
    monkeypatch.chdir(tmp_path)
    return fleet


@pytest.fixture
def validate(fleet, monkeypatch, capsys):
    def run(words, typed=None):
        monkeypatch.setattr(sys, "argv", ["rackwright", "capacity", "validate", *f"{QUICK} {words}".split()])
        monkeypatch.setattr(sys, "stdin", io.StringIO() if typed is None else Terminal(typed))
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_nothing_changes_before_a_yes(validate, fleet, tmp_path):
    before = fleet.rack.fleet
    code, out, _ = validate("--dry-run")
    assert (code, "STOPS THE MODELS on c" in out, "about 1 min" in out) == (0, True, True)
    assert json.loads(validate("--dry-run --json")[1])["outcome"] == "planned"
    assert not (tmp_path / "out").exists()
    assert validate("")[::2] == (
        2,
        "It stops models, and there is no terminal to ask on. See --dry-run, then give --yes.\n",
    )
    code, _, err = validate("", typed="\n")
    assert (code, "STOPS THE MODELS on c" in err, "Nothing was changed" in err) == (3, True, True)
    assert (fleet.rack.fleet, fleet.loads) == (before, [])


def test_a_refusal_a_release_and_a_second_run_that_keeps_the_first(validate, fleet, tmp_path):
    fleet.stand_ins["c"] = "a"
    code, out, _ = validate("", typed="yes\n")
    assert (code, "STILL PARKED, and serving nothing: c" in out, fleet.working()) == (1, True, "ab")
    refusal = (tmp_path / "out/validation.json").read_text()
    assert "that run is finished" in validate("--yes --resume")[2]
    assert "--release` first" in validate("--yes")[2]
    assert validate("--release")[1].startswith("Released: c.")
    assert "No node of rack1 is parked" in validate("--release")[1]

    fleet.stand_ins.clear()
    fleet.sleep(2)
    code, out, err = validate("--yes --json")
    assert (code, json.loads(out)["format"], json.loads(out)["approved_nodes"]) == (0, 1, 3)
    assert json.loads(out) == json.loads((tmp_path / "out/validation.json").read_text())
    assert "evidence is now out/validation-1.json" in err
    assert (tmp_path / "out/validation-1.json").read_text() == refusal
    assert "refused beyond 2 nodes" in (tmp_path / "out/validation-1.html").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_policy_and_leaves_a_page(validate, fleet, tmp_path, number):
    before = signal.signal(number, lambda *_: pytest.fail("the command did not take the signal"))
    fleet.when("16 users", lambda: os.kill(os.getpid(), number))
    try:
        code, out, _ = validate("--yes")
    finally:
        signal.signal(number, before)
    assert (code, "every node has confirmed it" in out, fleet.working()) == (3, True, "abc")
    assert "interrupted" in (tmp_path / "out/validation.html").read_text()


def test_it_resumes_only_what_is_the_same(validate, fleet, tmp_path):
    fleet.when(
        "Cautious", lambda: setattr(fleet.rack.controller.tenures.running["rack1"], "ends_at_seconds", 0)
    )
    assert validate("--yes")[0] == 3
    for words, said in [
        ("--users-per-node 9 --max-ttft-ms 5", "--users-per-node was 8; --max-ttft-ms was not given"),
        ("--max-output 3", "the workload is another"),
    ]:
        code, _, err = validate(f"--yes --resume {words}")
        assert (code, said in err) == (2, True)
    stored = (path := tmp_path / "out/validation.json").read_text()
    path.write_text(json.dumps(json.loads(stored) | {"simulated": not json.loads(stored)["simulated"]}))
    assert "its GPUs were" in validate("--yes --resume")[2]
    path.write_text(stored)
    site, fleet.site = fleet.site, site_of(5400, "abc", gpus=(2, 3))
    assert "the inventory has changed" in validate("--yes --resume")[2]
    fleet.site = site
    commands.set_budget(fleet.rack.controller, "rack1", 5500)
    fleet.sleep(2)
    assert "the budget" in validate("--yes --resume")[2]
    commands.set_budget(fleet.rack.controller, "rack1", None)
    fleet.sleep(2)
    code, _, err = validate("--yes --resume --ready-seconds 20")
    assert (code, "a, b (holds already)" in err, "Static baseline, 2 nodes: mode" in err) == (0, True, False)


@pytest.mark.parametrize("content", [b"", b"[]", b'{"format": 1}', b'{"format": 2}', b"\xff\xfe{", None])
def test_a_damaged_run_is_not_resumed(validate, tmp_path, content):
    (tmp_path / "out").mkdir()
    if content is not None:
        (tmp_path / "out/validation.json").write_bytes(content)
    code, _, err = validate("--yes --resume")
    assert (code, err.startswith("out/validation.json: ")) == (2, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--step-seconds nan", "--step-seconds is nan"),
        ("--users-per-node 0", "--users-per-node is 0"),
        ("--max-ttft-ms inf", "--max-ttft-ms is inf"),
        ("--cut-percent -1", "--cut-percent is -1"),
        ("--term-seconds 1e30", "--term-seconds is"),
        ("--release --resume", "--release only"),
        ("rack9", "no such power group"),
        ("--out file/below", "cannot be written"),
    ],
)
def test_bad_input_is_refused_before_any_load(validate, fleet, tmp_path, words, said):
    (tmp_path / "file").touch()
    code, _, err = validate(f"--yes {words}")
    assert (code, said in err, fleet.loads) == (2, True, [])


def test_two_runs_do_not_share_a_folder(validate, tmp_path):
    with Folder(tmp_path / "out").held():
        assert "another validation" in validate("--yes")[2]


def test_evidence_that_cannot_be_stored_is_printed_and_is_no_bad_input(validate, fleet, tmp_path):
    def spoil():
        (tmp_path / "out").rename(tmp_path / "gone")
        (tmp_path / "out").touch()

    fleet.when("16 users", spoil)
    code, out, err = validate("--yes --json")
    assert (code, "cannot be written" in err, fleet.working()) == (3, True, "abc")
    assert [each["verdict"] for each in json.loads(out)["steps"]] == ["pass"]
