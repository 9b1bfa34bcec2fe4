"""The scenarios were fixed before any planner ran on them, and stay as they are whatever they show."""

import hashlib
from pathlib import Path

import pytest

from benchmarks.schedule_scenarios.contended import contended_problem
from benchmarks.schedule_scenarios.files import schedule_text
from benchmarks.schedule_scenarios.philly import philly_problem
from benchmarks.schedule_scenarios.published import SCENARIOS
from qual.errors import InputError

PHILLY = Path(__file__).resolve().parents[3] / "shared/data/traces/philly-arrivals.csv"


def digest(problem):
    return hashlib.sha256(schedule_text(problem).encode()).hexdigest()[:16]


def test_the_seven_scenarios_are_unchanged():
    assert {each.name: (each.is_contended, digest(each.problem())) for each in SCENARIOS} == {
        "training-heavy": (True, "ae020439e8147c14"),
        "mixed": (True, "0da918fbbdf9f404"),
        "inference-heavy": (True, "723b512133d7f9c9"),
        "batch-heavy": (True, "59a6f89527ce61c1"),
        "large": (True, "c3784181cd90152f"),
        "control-small": (False, "87480c62ec5faded"),
        "control-large": (False, "bbaaf4f2eedc98c0"),
    }


def test_the_problems_for_timing_are_unchanged():
    assert {gpus: digest(contended_problem(gpus)) for gpus in (8, 64, 256)} == {
        8: "bc44347bb76f4d34",
        64: "06d87759e645dc93",
        256: "c1f9bb1632ea97b2",
    }


@pytest.mark.skipif(not PHILLY.exists(), reason="../shared/data is not beside the checkout")
def test_the_philly_scenario_is_unchanged():
    assert digest(philly_problem(PHILLY)) == "6f939eaa299e30a4"


def test_the_philly_scenario_takes_the_busiest_day_of_one_cluster(tmp_path):
    rows = ["vc,arrival_s,gpus", "ee9e8c,0,1", "ee9e8c,86400,2", "ee9e8c,90100,8", *["other,5,4"] * 3]
    (tmp_path / "trace.csv").write_text("\n".join(rows))
    assert [(job.release, job.gpus) for job in philly_problem(tmp_path / "trace.csv").jobs] == [
        (0, 2),
        (2, 8),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "No such file"), ("a,b\n1,2\n", "the columns vc"), ("vc,arrival_s,gpus\n", "no row has")],
)
def test_another_file_than_the_trace_is_refused(tmp_path, text, message):
    if text:
        (tmp_path / "trace.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        philly_problem(tmp_path / "trace.csv")
