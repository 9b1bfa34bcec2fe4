import json

import pytest

from qual.errors import InputError
from rackwright.bench.workloads.reading import read_workload
from rackwright.cli.workload_options import load_workload
from tests.bench.workloads.support import all_turns


@pytest.fixture
def traces(tmp_path):
    record = {"requests": [{"in": 9, "out": 9}, {"in": 60, "out": 50_000, "think_time": 5000}]}
    (tmp_path / "two.json").write_text(json.dumps([record, record]))
    return [tmp_path / "two.json"]


def test_a_trace_alone_is_replayed_as_recorded(traces):
    assert load_workload(traces) == read_workload(traces)


def test_each_cut_is_made_and_told(traces):
    workload = load_workload(traces, sessions=1, max_pause_seconds=0, max_output_tokens=16)
    assert [(turn.output_tokens, turn.pause_seconds) for turn in all_turns(workload)] == [(9, 0), (16, 0)]
    parts = ["first 1 of the trace's 2", "cut to 16 tokens", "cut to 0 s", "not comparable"]
    assert all(part in note for part, note in zip(parts, workload.notes, strict=True))


def test_without_a_trace_sessions_are_generated_to_fit():
    workload = load_workload(None, sessions=3, seed=4)
    assert len(workload.sessions) == 3
    assert "seed 4" in workload.notes[0]
    assert 32_000 < max(turn.input_tokens + turn.output_tokens for turn in all_turns(workload)) < 32_768
    assert max(turn.pause_seconds for turn in all_turns(workload)) == 60


@pytest.mark.parametrize(
    ("option", "argument"),
    [
        ("--sessions", "sessions"),
        ("--context", "context_tokens"),
        ("--max-pause", "max_pause_seconds"),
        ("--max-output", "max_output_tokens"),
    ],
)
@pytest.mark.parametrize("value", [-1, 10**30, float("nan"), float("inf")])
def test_senseless_numbers_are_refused(option, argument, value):
    with pytest.raises(InputError, match=f"^{option} is "):
        load_workload(None, **{argument: value})
