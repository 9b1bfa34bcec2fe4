"""What operators type."""

import io
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from rich.console import Console
from typer.testing import CliRunner

from qual.errors import InputError, UnavailableError
from rackwright.cli.app import app
from rackwright.power.client import TlsConnection
from rackwright.power.controller import commands
from rackwright.power.display import names, watch
from rackwright.power.display.feed import Feed
from rackwright.power.watts import parse_watts
from tests.power.rack import Rack
from tests.power.rig import eventually
from tests.power.viewing import RackConnection
from tests.site.sites import one_circuit_site

NAMES = ["gpu1.east.invalid", "gpu1.west.invalid", "gpu10.east.invalid"]


def run(*words):
    """The exit code, and what it says."""
    result = CliRunner().invoke(app, words)
    if result.exception and not isinstance(result.exception, SystemExit):
        return result.exception.exit_code, str(result.exception)
    return result.exit_code, result.output


@pytest.mark.slow
def test_the_commands_against_a_real_controller_and_agent(rig, monkeypatch):
    own = rig.controller.certify_operator(rig.folder / "operator")
    monkeypatch.setattr("rackwright.cli.remote.connect_as_operator", lambda *_: rig.controller.connect(own))
    rig.controller.load(one_circuit_site("a.example.invalid"))
    agent = rig.agent("a.example.invalid")
    agent.run()
    eventually(lambda: rig.controller.ask("/v1/status")["nodes"]["a.example.invalid"]["cleared"])

    def succeeds(*words):
        code, said = run("power", *words)
        assert code == 0, said
        return said

    assert "Confirmed by 1 node" in succeeds("budget", "1.5", "kW", "--wait", "30")
    assert agent.limits() == {295}
    assert "It is at 295 W" in (said := succeeds("why", "a", "1"))
    assert "The budget of rack1 is 1500 W. (by pat)" in said
    assert json.loads(succeeds("emergency", "enter", "--wait", "30", "--json"))["emergency"]
    assert "is in an emergency" in run("status")[1]
    assert "no emergency" in succeeds("emergency", "leave", "rack1")
    assert "is in maintenance" in succeeds("maintenance", "a", "--reason", "[b]fan\x1b[2J", "--wait", "30")
    assert "policy   a: In maintenance: [b]fan?[2J" in succeeds("events", "--kind", "policy", "--last", "1")
    succeeds("maintenance", "a", "--end", "--wait", "30")
    assert "no budget" in succeeds("budget", "--clear", "--wait", "30")
    for words in (["budget", "rack2", "9000"], ["budget", "10"], ["why", "b"], ["why", "a", "7"]):
        assert run("power", *words)[0] == 2

    eventually(lambda: agent.limits() == {450})
    agent.kill()
    code, said = run("power", "budget", "rack1", "1200", "--wait", "0")
    assert (code, "still pending" in said, "a.example.invalid: Its agent" in said) == (1, True, True)
    assert "The limits fit" in succeeds("budget", "5000", "--wait", "0")


@pytest.mark.parametrize(
    "words",
    [
        ["budget"],
        ["budget", "rack1"],
        ["budget", "rack1", "900", "--clear"],
        ["maintenance", "a", "--end", "--reason", "x"],
    ],
)
def test_a_muddled_command_is_refused_before_anything_is_asked(words, monkeypatch):
    monkeypatch.delattr("rackwright.cli.remote.connect_as_operator")
    assert run("power", *words)[0] == 2


def test_watts_as_people_write_them():
    assert {
        parse_watts(each) for each in ("16100", "16100W", " 16100 w", "16.1kW", "16.100 kW", "16100.0")
    } == {16100}
    for text in (
        "0",
        "-5",
        "nan",
        "inf",
        "16,100",
        "16.100",
        "6.000 W",
        "0.0000001",
        "9999999kW",
        "",
        "9" * 400,
    ):
        with pytest.raises(InputError, match="Write it as"):
            parse_watts(text)


def test_a_short_name_serves_only_where_it_leaves_no_doubt():
    assert [names.node_named(each, NAMES) for each in ("GPU10", "gpu1.west")] == [NAMES[2], NAMES[1]]
    assert list(names.short_names([*NAMES, "127.0.0.2"]).values()) == [*NAMES[:2], "gpu10", "127.0.0.2"]
    for typed, said in (("gpu1", "could be"), ("gpu", "no such node")):
        with pytest.raises(InputError, match=said):
            names.node_named(typed, NAMES)
    with pytest.raises(InputError, match="name one: r1, r2"):
        names.only_group(["r1", "r2"])


@pytest.fixture
def come_and_go(tmp_path, monkeypatch):
    """A feed whose controller answers, is away, and answers again. Then comes Ctrl-C."""
    rack = Rack(one_circuit_site(*(f"n{number}" for number in range(20)), watts=50_000))
    commands.set_maintenance(rack.controller, "n3", "[bold]fan\x1b[2J")
    connection, away = RackConnection(rack, tmp_path), [True, False]

    def sleep(_):
        if not away:
            raise KeyboardInterrupt
        connection.away = away.pop(0)

    monkeypatch.setattr(watch.time, "sleep", sleep)
    yield Feed(connection)
    connection.log.close()


def test_watch_in_a_terminal_keeps_stale_figures_and_says_so(come_and_go, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(
        watch, "Console", lambda: Console(file=screen, force_terminal=True, width=80, height=20)
    )
    watch.keep_showing(come_and_go, each_gpu=False, as_json=False)

    frames = [each for each in screen.getvalue().split("\x1b[H") if "Group rack1" in each]
    assert ["STALE" in each for each in frames] == [False, True, False]
    for frame in frames:
        assert "[bold]fan?[2J" in frame
        assert "More does not fit" in frame
    assert "\x1b[?1049l" in frames[-1]  # the terminal is given back


def test_watch_in_a_pipe_prints_no_stale_figures(come_and_go, capsys):
    watch.keep_showing(come_and_go, each_gpu=False, as_json=False)
    said = capsys.readouterr().out
    assert (said.count("Group rack1"), said.count("STALE"), "\x1b" in said) == (2, 1, False)


def test_watch_as_json_prints_an_object_a_line(come_and_go, capsys):
    watch.keep_showing(come_and_go, each_gpu=False, as_json=True)
    answers = map(json.loads, capsys.readouterr().out.splitlines())
    assert [("nodes" in each, "error" in each) for each in answers] == [
        (True, False),
        (False, True),
        (True, False),
    ]


def test_every_power_command_has_an_example():
    for words in ("", "budget", "maintenance", "why", "events", "page", "emergency enter", "emergency leave"):
        assert "Example: rackwright power" in run("power", *words.split(), "--help")[1]


def test_the_command_line_loads_nothing_heavy_until_it_is_needed():
    code = "import sys, rackwright.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"ansible", "numpy", "pydantic", "jinja2"} & set(loaded.stdout.split()) == set()


def test_a_mistyped_address_of_the_controller_gets_a_sentence():
    connection = TlsConnection("control..invalid", 7443, SimpleNamespace(context=lambda: None), 1)
    with pytest.raises(UnavailableError, match="Correct power_controller_address"):
        connection.ask_json("GET", "/v1/status")
