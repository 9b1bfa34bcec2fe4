"""`rackwright schedule plan`, `compare` and `sbatch`, on files as people write them."""

import json
import shlex
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from benchmarks.schedule_scenarios.files import schedule_text
from benchmarks.schedule_scenarios.published import SCENARIOS
from qual.errors import InputError
from rackwright.cli.app import app
from rackwright.schedule.file.assembly import problem_of
from rackwright.schedule.file.reading import read_schedule

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED_EXAMPLE = CHECKOUT.parent / "shared/examples/schedule.yml"
TEXT = """\
steps: 3
nodes: {a: {gpus: 2, gpu: RTX 4090, memory_gib: 24}}
services:
  - {name: chat, priority: 10, demand: [1, 1, 2]}
jobs:
  - {name: tune, gpus: 1, steps: 2, priority: 3}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "s.yml").write_text(TEXT)
    return tmp_path / "s.yml"


def schedule(*arguments):
    return CliRunner().invoke(app, ["schedule", *map(str, arguments)], catch_exceptions=False)


def planned(*arguments):
    return json.loads(schedule("plan", *arguments, "--json").stdout)


@pytest.mark.skipif(not SHARED_EXAMPLE.exists(), reason="the shared example is not here")
def test_the_reference_problem_is_worth_176():
    plan = planned(SHARED_EXAMPLE)
    assert (plan["job_value"], plan["job_value_bound"], list(plan["left_out"])) == (176, 176, ["embed"])


@pytest.mark.parametrize("policy", ["backfill", "Greedy", "optimal"])
def test_the_fixed_fields(file, policy):
    plan = planned(file, "--policy", policy)
    assert (plan["format"], plan["job_value"], plan["job_value_bound"], plan["utilization"]) == (1, 6, 6, 1)
    assert (plan["jobs"]["tune"]["start"], plan["jobs"]["tune"]["gpus"]) == (0, ["a:1"])
    assert plan["services"] == {"chat": [["a:0"], ["a:0"], ["a:0", "a:1"]]}


def test_compare_writes_a_page_on_which_names_stay_text(file, tmp_path):
    file.write_text(TEXT.replace("tune", "'<script>'"))
    assert "fifo" in schedule("compare", file, "--out", tmp_path / "out").stdout
    page = (tmp_path / "out/schedule.html").read_text()
    assert (page.count('aria-label="Each GPU by step'), "<script>" in page, "&lt;script&gt;" in page) == (
        4,
        False,
        True,
    )
    assert json.loads((tmp_path / "out/schedule.json").read_text())["policies"]["fifo"]["job_value"] == 0


def test_an_impossible_job_and_unmet_demand_are_warnings(file):
    file.write_text(TEXT.replace("gpus: 1", "gpus: 3").replace("1, 2]", "5, 3]"))
    shown = schedule("plan", file)
    assert shown.exit_code == 0
    assert "Warning: Job tune can never run: it needs 3 GPUs, and the nodes have 2." in shown.stdout
    assert "Warning: chat lacks up to 3 GPUs of its demand, in step 1-2." in shown.stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 1, 2]", "[1, 1]", "s.yml:4: service chat: its demand curve has 2 values, but steps is 3"),
        ("name: tune", "name: chat", "s.yml:6: job chat: the name is used twice: the service on line 4"),
        ("[1, 1, 2]", "[1, -1, 2]", "demand in step 1 is '-1'"),
        ("[1, 1, 2]", "forecast", "a forecast needs the fleet's history"),
        ("[1, 1, 2]", "none.csv", "none.csv: No such file"),
        ("nodes: {", "nodes:\xa0{", "non-breaking"),
        ("priority: 3", "priorty: 3", "Did you mean priority?"),
        ("steps: 2", "steps: 2.5", "job tune: steps is '2.5'. Give a whole number"),
        ("steps: 3", "steps: 99999", "Give at most 2,016"),
        ("steps: 3", "steps: 3\nsteps: 3", "given twice"),
        ("nodes: {a: {gpus: 2, gpu: RTX 4090, memory_gib: 24}}", "", "it has no nodes"),
        ("jobs:", "running: [{name: r, gpus: [a:2], steps_left: 1}]\njobs:", "there is no GPU a:2"),
        ("  - {name: tune", "\t- {name: tune", "Indent with spaces"),
    ],
)
def test_a_mistake_has_its_place_and_cause(file, old, new, message):
    file.write_text(TEXT.replace(old, new))
    with pytest.raises(InputError) as error:
        schedule("plan", file)
    assert message in str(error.value)


def test_aliases_cannot_blow_a_file_up(file):
    file.write_text("a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)))
    with pytest.raises(InputError, match="more than 500,000 values"):
        read_schedule(file)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        json.dumps(yaml.safe_load(TEXT), indent="\t").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(file, content):
    clean = problem_of(read_schedule(file))
    file.write_bytes(content)
    assert problem_of(read_schedule(file)) == clean


@pytest.mark.parametrize(
    "sheet", ["1\n1\n2\n", "\ufeffLoad\r\n\r\nHour;Chat (GPUs);code\r\n0;1;9\r\n1;1;9\r\n2;2;9\r\n"]
)
def test_demand_may_come_from_a_spreadsheet(file, sheet):
    file.with_name("d.csv").write_bytes(sheet.encode())
    file.write_text(TEXT.replace("[1, 1, 2]", "d.csv"))
    assert read_schedule(file).services[0].demand == (1, 1, 2)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (b"PK\x03\x04\x14\x00", "d.csv: it is a workbook"),
        (b"1\n" * 100_000, "d.csv: it has more than 2,016 rows"),
        (b"1\n" * (2 << 20), "d.csv: it is larger than 2 MiB"),
        (b"chat\n1\n1,5\n2\n", "d.csv:3: "),
    ],
    ids=["workbook", "long", "large", "fraction"],
)
def test_a_demand_sheet_that_cannot_be_read_is_refused_with_the_cause(file, sheet, message):
    file.with_name("d.csv").write_bytes(sheet)
    file.write_text(TEXT.replace("[1, 1, 2]", "d.csv"))
    with pytest.raises(InputError, match=message):
        read_schedule(file)


@pytest.mark.parametrize(
    ("need", "is_placed"), [("gpu: rtx4090", True), ("gpu: h100", False), ("memory_gib: 40", False)]
)
def test_type_and_memory_are_respected(file, need, is_placed):
    file.write_text(TEXT.replace("priority: 3", need))
    assert ("tune" in planned(file)["jobs"]) == is_placed


def test_a_scenario_comes_back_from_its_file(file):
    file.write_text(schedule_text(problem := SCENARIOS[1].problem()))
    assert problem_of(read_schedule(file)) == problem


def test_the_example_plans_on_the_example_rack_and_is_slowed_by_its_shares(file):
    assert planned(CHECKOUT / "docs/schedule.yml", "--seconds", 1)["warnings"] == []
    file.write_text(
        "steps: 20\njobs: [{name: all, gpus: 30, steps: 10}, "
        "{name: one, gpus: 3, steps: 5, memory_gib: 23}, {name: four, gpus: 4, steps: 1}]"
    )
    plan = planned(file, "-i", CHECKOUT / "inventory/example", "--offline")
    assert (
        "in one node, and none has more than 3" in plan["left_out"]["four"]["reason"]
    )  # chat keeps a card of each
    jobs = plan["jobs"]
    assert [(each["end"] - each["start"], each["full_power"]) for each in jobs.values()] == [
        (12, False),
        (5, True),
    ]


def test_a_command_reaches_sbatch_as_one_word(file):
    file.write_text(
        TEXT.replace("priority: 3", """release: 1, gpu: RTX 4090, command: "echo '$HOME'; ls" """)
    )
    assert shlex.split(schedule("sbatch", file).stdout) == [
        *("sbatch", "--job-name=tune", "--gpus=rtx4090:1", "--time=120", "--begin=now+60minutes"),
        *("--comment=priority=1", "--wrap=echo '$HOME'; ls"),
    ]
