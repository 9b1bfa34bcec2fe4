"""What belongs to a whole run: its lock, its work on a node, and its table."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from qual.errors import RackwrightError
from rackwright.packages.errors import PackageError
from rackwright.provision.summary import Setback
from rackwright.upgrade import lock
from rackwright.upgrade.detached import detached
from rackwright.upgrade.summary import Outcome, Progress, summary_text
from rackwright.upgrade.turn import DeferredError, Turn
from tests.provision.nodes import node

# Its work kills the whole session that asked for it, as a lost connection would, and then goes on.
CUT_OFF = """\
import os, signal, sys
from pathlib import Path
from rackwright.upgrade.detached import detached
folder, session = Path(sys.argv[1]), os.getpid()
detached(lambda: os.killpg(session, signal.SIGKILL) or (folder / "done").touch(), folder / "lock")
"""


class Shelf:
    held = ""

    def __call__(self, old, new):
        self.held = new if self.held == old else self.held
        return self.held


def test_a_second_run_waits_for_the_first_unless_that_is_gone():
    shelf, mine = Shelf(), lock.this_run(os.getpid(), Path("mine"))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        lock.claim(shelf, lock.this_run(other.pid, Path("other")), take_over=False)
        with pytest.raises(RackwrightError, match=f"as pid {other.pid}"):
            lock.claim(shelf, mine, take_over=False)
        lock.release(shelf, mine)
        assert str(other.pid) in shelf.held
    for _each_node in range(2):
        lock.claim(shelf, mine, take_over=False)
    lock.release(shelf, mine)
    assert shelf.held == ""


def test_another_machines_run_is_taken_over_only_on_request():
    shelf, mine = Shelf(), lock.this_run(os.getpid(), Path("mine"))
    shelf.held = mine.model_copy(update={"machine": "laptop.invalid"}).model_dump_json()
    with pytest.raises(RackwrightError, match="upgrade_take_over"):
        lock.claim(shelf, mine, take_over=False)
    lock.claim(shelf, mine, take_over=True)
    assert shelf.held == mine.model_dump_json()


def test_work_outlives_its_connection_and_the_next_waits_for_it(tmp_path):
    asker = subprocess.run([sys.executable, "-c", CUT_OFF, tmp_path], start_new_session=True)
    assert asker.returncode == -signal.SIGKILL
    assert detached(lambda: {"done": (tmp_path / "done").exists()}, tmp_path / "lock") == {"done": True}
    with pytest.raises(PackageError, match="Check the node's disk"):
        detached((tmp_path / "absent").read_text, tmp_path / "lock")


@pytest.mark.parametrize(
    ("progress", "setbacks", "row", "advice"),
    [
        ({"standing": "upgraded"}, [], "upgraded .* yes", "1 of 1"),
        ({"standing": "rolled back"}, ["failed upgrade"], "rolled back .* yes", 'Set driver: "590"'),
        ({"standing": "rolled back"}, ["unreachable upgrade"], "rolled back .* yes", "0 of 1"),
        ({"standing": "rolled back", "is_called_off": True}, [], "rolled back .* yes", "no longer asks"),
        (
            {"standing": "begun", "phase": "installed"},
            ["deferred upgrade"],
            "half done .* no",
            "to finish it",
        ),
        (
            {"standing": "begun", "phase": "installing"},
            ["unreachable upgrade"],
            "unreachable .* unknown",
            "finish",
        ),
        (
            {"standing": "going back", "phase": "restored"},
            ["failed upgrade", "failed rollback"],
            "rollback failed .* no",
            "IS OUT OF SERVICE",
        ),
    ],
)
def test_the_table_says_where_a_node_stands_and_what_to_do(progress, setbacks, row, advice):
    had = [Setback(kind=each.split()[0], stage=each.split()[1], detail="Why.") for each in setbacks]
    outcome = Outcome("n1", Progress(**progress, earlier={"driver": "590"}), node(in_service=True), had)
    text = summary_text([outcome], check_mode=False)
    assert re.fullmatch(f"n1 {row}", " ".join(text.splitlines()[1].split()))
    assert advice in text


def test_a_container_that_no_drain_would_end_skips_the_node_before_anything_is_stopped():
    turn = Turn(
        Progress(standing="due", needs_reboot=True), lambda *_, **__: pytest.fail("the node was asked")
    )
    with pytest.raises(DeferredError, match="postgres"):
        turn.begin(node(in_service=True, containers_without_gpus=["postgres"]), "n1", None, may_disturb=False)
    assert turn.progress.standing == "skipped"
