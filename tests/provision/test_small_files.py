"""The module `files`, run as Ansible runs it, in a folder of the test's own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def keep(*files, **more):
    request = json.dumps({"ANSIBLE_MODULE_ARGS": {"files": files, **more}}, default=str)
    command = [sys.executable, "-m", "plugins.modules.files"]
    return json.loads(
        subprocess.run(command, input=request, capture_output=True, text=True, cwd=CHECKOUT).stdout
    )


@pytest.fixture
def first(tmp_path):
    return {"path": tmp_path / "new/folder/first.conf", "content": "one\n"}


def test_only_a_file_that_differs_is_written(tmp_path, first):
    second = {"path": tmp_path / "second", "content": "two", "mode": "0755"}
    assert keep(first, second)["changed_files"] == [str(first["path"]), str(second["path"])]
    written_at = first["path"].stat().st_ctime_ns

    second["path"].chmod(0o777)
    assert keep(first, second)["changed_files"] == [str(second["path"])]
    assert second["path"].stat().st_mode & 0o777 == 0o755
    assert not keep(first, second)["changed"]
    assert (first["path"].read_text(), first["path"].stat().st_ctime_ns) == ("one\n", written_at)


def test_check_mode_shows_the_change_and_makes_none(tmp_path, first):
    answer = keep(first, _ansible_check_mode=True)
    assert answer["changed"]
    assert answer["diff"][0]["after"] == "one\n"
    assert list(tmp_path.iterdir()) == []


def test_a_refused_file_leaves_the_old_one_and_no_draft(first):
    keep(first)
    answer = keep(first | {"content": "if", "validate": ["sh", "-n", "%s"]})
    assert f"{first['path']} stays as it was" in answer["msg"]
    assert {path.name: path.read_text() for path in first["path"].parent.iterdir()} == {"first.conf": "one\n"}
