import gzip
import json
import re
from pathlib import Path

import pytest

from qual.errors import InputError
from rackwright.bench.workloads import reading, tracefile
from rackwright.bench.workloads.reading import read_workload
from tests.bench.workloads.support import all_turns, recorded

HEADER = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
AZURE = HEADER + "2023-11-16 18:15:50.9951690,1396,109\n2023-11-16 18:15:46.6805900,374,44\n"


def request(t=0, tokens=130, **more):
    return {"t": t, "in": tokens, "out": 5, "hash_ids": list(range(tokens // 64)), **more}


def sub_agent(*requests, **more):
    return {"type": "subagent", "requests": list(requests), **more}


def session(*requests, **more):
    return {"id": "a", "block_size": 64, "hash_id_scope": "local", "requests": list(requests), **more}


def row(timestamp=0, tokens=600, **more):
    return {"timestamp": timestamp, "input_length": tokens, "output_length": 7, **more}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "trace"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_workload([path])

    return read


def test_a_session_keeps_its_counts_and_pauses(read):
    workload = read(
        lines(
            session(
                request(0, 130, api_time=4, think_time=0),
                request(19, 200, api_time=3, think_time=12),
                request(30, 260),
            )
        )
    )
    turns = workload.sessions[0].turns
    assert [(turn.input_tokens, turn.output_tokens) for turn in turns] == [(130, 5), (200, 5), (260, 5)]
    assert [turn.pause_seconds for turn in turns] == [0, 12, 30 - 19 - 3]
    assert turns[2].blocks[:3] == turns[1].blocks
    assert (workload.notes, workload.sessions[0].start_seconds) == ((), None)


def test_sessions_read_alike_from_a_folder_json_lines_and_an_array(read, tmp_path):
    records = [session(request(), id="one"), session(request(tokens=300), id="two")]
    folder = tmp_path / "folder"
    folder.mkdir()
    for record in records:
        (folder / f"{record['id']}.JSON").write_text(json.dumps(record, indent=2))
    (folder / "._one.json").write_bytes(b"\0\5")
    (folder / "README.md").write_text("Ours")
    workload = read_workload([folder])
    assert [each.name for each in workload.sessions] == ["one", "two"]
    assert workload.sessions == read(lines(*records)).sessions == read(json.dumps(records)).sessions
    assert workload.notes == ("Inner folders and files of other kinds, which are not read: 1.",)


def test_namesakes_get_names_of_their_own(read):
    workload = read(lines(*(session(request(), id=name) for name in ("a", "a-2", "a", "a"))))
    assert len({each.name for each in workload.sessions}) == 4


@pytest.mark.parametrize("stamps", [(80, 140), (20, 20)], ids=["stamped at the end", "at the start"])
def test_the_time_of_parallel_sub_agents_is_not_also_a_pause(read, stamps):
    first, second = (
        read(
            lines(
                session(
                    request(0, api_time=19),
                    sub_agent(request(0), request(6, think_time=4), t=stamps[0], duration_ms=60_000),
                    sub_agent(request(0), t=stamps[1], duration_ms=120_000),
                    request(150, think_time=131),
                )
            )
        )
        .sessions[0]
        .turns
    )
    assert [[turn.pause_seconds for turn in each.turns] for each in first.sub_agents] == [[1, 4], [1]]
    assert [each.awaited for each in first.sub_agents] == [True, True]
    assert second.pause_seconds == 10


@pytest.mark.parametrize("marks", [{"status": "async_launched"}, {"duration_ms": 90_000}])
def test_a_sub_agent_in_the_background_is_not_awaited(read, marks):
    entries = request(0, api_time=5), sub_agent(request(), t=5, **marks), request(21, think_time=16)
    first, second = read(lines(session(*entries))).sessions[0].turns
    assert (first.sub_agents[0].awaited, second.pause_seconds) == (False, 16)


def test_no_sub_agent_is_lost_wherever_it_stands(read):
    nested = sub_agent(request(tokens=3), sub_agent(request(tokens=4)))
    workload = read(lines(session(sub_agent(request(tokens=1)), request(tokens=2), nested, sub_agent())))
    assert [turn.input_tokens for turn in all_turns(workload)] == [1, 2, 3, 4]
    assert workload.sessions[0].turns[1].sub_agents[0].turns[0].sub_agents[0].awaited
    assert len(workload.notes) == 2


@pytest.mark.parametrize(
    ("scope", "with_sub_agent", "with_session"),
    [("per_context", False, False), ("local", True, False), ("global", True, True)],
)
def test_the_scope_says_who_shares_blocks(read, scope, with_sub_agent, with_session):
    record = session(request(), sub_agent(request()), hash_id_scope=scope)
    workload = read(lines(record, record))
    parent, child, other, _ = all_turns(workload)
    assert (parent.blocks == child.blocks) == with_sub_agent
    assert (parent.blocks == other.blocks) == workload.blocks_span_sessions == with_session


def test_mooncake_is_sorted_and_its_partial_block_is_not_shared(read):
    workload = read(lines(row(2500, 1100, hash_ids=[7, 8, 9]), row(1000, 600, hash_ids=[7, 8])))
    early, late = all_turns(workload)
    assert [each.start_seconds for each in workload.sessions] == [0, 1.5]
    assert (len(late.blocks), early.blocks) == (2, late.blocks[:1])
    assert (workload.block_tokens, workload.blocks_span_sessions, workload.notes) == (512, True, ())


def test_two_mooncake_files_share_no_hashes(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text(lines(row(hash_ids=[0, 1])))
    one, other = all_turns(read_workload([tmp_path]))
    assert one.blocks != other.blocks


def test_whatever_is_not_replayed_as_recorded_is_counted(read):
    workload = read(
        lines(row(None, output_length=0), row(None, 0), row(None, output_length=0, hash_ids=[1, 2, 3]))
    )
    assert [(turn.input_tokens, turn.output_tokens) for turn in all_turns(workload)] == [
        (600, 1),
        (1, 7),
        (600, 1),
    ]
    assert set(workload.notes) == {
        "Requests with no hash_ids, which share no prefix: 1.",
        "Requests recorded with no output, which ask for one token: 2.",
        "Requests recorded with no input, which send one token: 1.",
        "Requests with no timestamp, which start when a user is free: 3.",
        "Requests with more hash_ids than 512-token blocks, whose last are unused: 1.",
    }


@pytest.mark.parametrize(
    "content",
    [
        AZURE,
        AZURE.encode("utf-8-sig"),
        AZURE.replace("\n", "\r\n").replace(",", "\t").encode("utf-16"),
        AZURE.replace(",", ";").replace(".", ",").lower(),
        "Requests, by time\n\n" + AZURE.replace("1396", '"1,396"').replace("374", "374.0") + ",,\n",
        HEADER + "2024-05-10 02:00:04.314579+02:00,1396,109\n2024-05-10 00:00:00+00:00,374,44",
    ],
    ids=["clean", "bom", "utf-16", "semicolons", "title", "time zones"],
)
def test_azure_as_people_save_it(read, content):
    found = [(each.start_seconds, each.turns[0].input_tokens) for each in read(content).sessions]
    assert found == [(0, 374), (4.314579, 1396)]


def test_the_manuals_examples_read_as_it_says(read):
    manual = (Path(__file__).parents[3] / "docs/reference/workloads.md").read_text()
    weka, mooncake, azure = map(read, re.findall(r"```(?:json|csv)\n(.*?)```", manual, re.DOTALL))
    assert [turn.pause_seconds for turn in all_turns(weka)] == [0, 0, 3]
    assert (mooncake.sessions[1].start_seconds, azure.sessions[1].start_seconds) == (1.5, 3.31941)
    assert weka.notes == mooncake.notes == azure.notes == ()


def nested(depth):
    return sub_agent(request(), nested(depth - 1)) if depth else request()


REFUSED = {
    "trace: it is empty": " \n",
    "the trace has no request": HEADER,
    "trace: it is not text. Unpack": gzip.compress(AZURE.encode()),
    "no line has the columns TIMESTAMP": "a,b\n1,2\n",
    "trace:2: ContextTokens is '1.000'": HEADER + "2023-11-16 18:15:46,1.000,5\n",
    "trace:2: GeneratedTokens is '-5'": HEADER + "2023-11-16 18:15:46,1,-5\n",
    "trace:2: TIMESTAMP is '15:46.7'": HEADER + "15:46.7,1,5\n",
    "trace:2: the header has 3 cells, and this row 4": HEADER + "2023-11-16 18:15:46,1,396,5\n",
    "it is not valid CSV": HEADER + '"2023-11-16 18:15:46,1,5\n',
    "trace:2: it is not valid JSON": lines(row()) + '{"timestamp": 1, "inp',
    "trace:1: it is nested too deep": "[" * 100_000,
    "trace: item 1: it is not a JSON object": "[1]",
    'it has neither "requests"': lines({"prompt": "Hello"}),
    "trace:3: input_length has -1": lines(row()) + "\n" + lines(row(tokens=-1)),
    "input_length has 1000000000000": lines(row(tokens=10**12)),
    "input_length has True": lines(row(tokens=True)),
    "request 2 has no timestamp": lines(row(), row(None)),
    "timestamp has nan": lines(row(float("nan"))),
    "hash_ids has [1]": lines(row(hash_ids=[[1]])),
    'trace:1: requests[1].requests[0]: it has no "out"': lines(session(request(), sub_agent({"in": 1}))),
    "trace:1: sub-agents are nested over 20 deep": lines(session(request(), nested(30))),
    "trace:2: its block_size is 16": lines(session(request()), session(request(), block_size=16)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_trace_is_refused_with_place_and_cause(read, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(REFUSED[message])


def test_a_missing_file_an_empty_folder_and_mixed_formats_are_refused(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        read_workload([tmp_path / "absent"])
    with pytest.raises(InputError, match="no file in it ends in"):
        read_workload([tmp_path])
    (tmp_path / "a.csv").write_text(AZURE)
    (tmp_path / "b.jsonl").write_text(lines(row()))
    with pytest.raises(InputError, match=r"b\.jsonl: its format is Mooncake.* Azure"):
        read_workload([tmp_path])


@pytest.mark.parametrize("form", ["azure", "azure from a Mac", "mooncake", "weka"])
def test_the_limit_on_requests_is_exact(read, monkeypatch, form):
    monkeypatch.setattr(tracefile, "MAX_REQUESTS", 2)
    content = {
        "azure": lambda count: HEADER + "2023-11-16 18:15:46,1,5\n" * count,
        "azure from a Mac": lambda count: (HEADER + "2023-11-16 18:15:46,1,5\n" * count).replace("\n", "\r"),
        "mooncake": lambda count: lines(*[row()] * count),
        "weka": lambda count: lines(*[session(request())] * count),
    }[form]
    assert len(read(content(2)).sessions) == 2
    with pytest.raises(InputError, match="over 2 requests"):
        read(content(3))


def test_a_huge_file_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.delattr(reading, "read_text")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tracefile.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over 1 GiB"):
        read_workload([tmp_path])


@pytest.mark.parametrize(
    ("name", "sessions", "requests", "minutes"),
    [
        ("agent-sessions", 32, 504, 0),
        ("mooncake-conversation.jsonl", 12_031, 12_031, 59),
        ("azure-conversation.csv", 19_366, 19_366, 58),
    ],
)
def test_the_recorded_traces_are_read_whole(name, sessions, requests, minutes):
    workload = read_workload([recorded(name)])
    assert (len(workload.sessions), len(all_turns(workload))) == (sessions, requests)
    assert round((workload.sessions[-1].start_seconds or 0) / 60) == minutes


def test_recorded_sub_agents_start_as_their_parent_answers():
    first, second, *_ = read_workload([recorded("agent-sessions/trace_0277.json")]).sessions[0].turns
    assert [each.turns[0].pause_seconds for each in first.sub_agents] == pytest.approx([0.7] * 3, abs=0.05)
    assert second.pause_seconds == pytest.approx(228 - 211.347)
