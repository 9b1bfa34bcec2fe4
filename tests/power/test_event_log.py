import logging
import sqlite3
from contextlib import closing

from rackwright.power.controller.event_log import RETRY_SECONDS, RING_EVENTS, EventLog
from rackwright.power.controller.events import Event
from tests.power.rig import eventually


def texts(log, **query):
    return [each["text"] for each in log.recent(**{"limit": 1000, **query})]


def stored(folder):
    with closing(EventLog(folder)) as log:
        return texts(log)


def test_a_flood_pushes_out_only_its_own_kind_and_the_file_stops_growing(tmp_path):
    with closing(EventLog(tmp_path)) as log:
        log.record(Event("policy", "budget"))
        log.record(Event("policy", "maintenance", "a"))
        log.record(Event("limit", "both", "a", (0, 1)))
    for life in range(3):
        with closing(EventLog(tmp_path)) as log:
            for count in range(107):
                log.record(Event("limit", f"{life}.{count}", "a", (0,)))
                log.record(Event("problem", "chatter", "a"))
                log.flush()
            before = log.recent(limit=1000)

    with closing(EventLog(tmp_path)) as log:
        assert log.recent(limit=1000) == before
        assert texts(log)[:3] == ["budget", "maintenance", "both"]
        assert texts(log, node="a", gpu=1, kinds=["limit", "policy"]) == ["maintenance", "both"]
        assert texts(log, node="a", gpu=0, kinds=["limit"], limit=2) == ["2.105", "2.106"]
    with closing(sqlite3.connect(tmp_path / "events.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM events").fetchone() == (3 + 2 * RING_EVENTS,)
        assert database.execute("PRAGMA user_version").fetchone() == (1,)


def test_an_event_of_several_gpus_is_listed_once_and_text_is_made_harmless(tmp_path):
    with closing(EventLog(tmp_path)) as log:
        log.record(Event("limit", "a\x1b[2J\n\udc80" + "x" * 5000, "a", (0, 1, 2)))
    (text,) = stored(tmp_path)
    assert text.isprintable()
    assert len(text) == 1000


def test_the_journal_gets_no_limits_and_only_the_start_of_chatter(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with closing(EventLog(tmp_path)) as log:
        for kind in ("limit", "would", "share", *["problem"] * 100, "alert", "policy"):
            log.record(Event(kind, kind, "a"))
    assert caplog.messages == ["a: share", *["a: problem"] * (RING_EVENTS - 1), "a: alert", "a: policy"]


def test_a_damaged_file_is_moved_aside(tmp_path):
    (tmp_path / "events.sqlite").write_text("not a database" * 100)
    with closing(EventLog(tmp_path)) as log:
        log.record(Event("policy", "new"))
    alert, new = stored(tmp_path)
    assert ("it is now events.damaged" in alert, new) == (True, "new")


def test_a_file_of_a_later_format_is_left_alone(tmp_path):
    path = tmp_path / "events.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    assert "it has format 2" in stored(tmp_path)[0]
    assert path.read_bytes() == before


def test_what_could_not_be_written_is_written_once_the_disk_is_back(tmp_path):
    now_seconds = 0.0
    (folder := tmp_path / "state").write_text("a file is in the way")
    with closing(EventLog(folder, lambda: now_seconds)) as log:
        log.record(Event("policy", "meanwhile"))
        eventually(lambda: log.flush() or "kept in memory only" in texts(log)[-1])
        folder.unlink()
        now_seconds += RETRY_SECONDS
        log.flush()
        eventually((folder / "events.sqlite").exists)
    assert "meanwhile" in stored(folder)
