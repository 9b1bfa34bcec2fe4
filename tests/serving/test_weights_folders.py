"""Weights from a folder or the NAS, and the store. `mount` is a stand-in that copies: no NFS runs here."""

import os
import shutil
import tempfile

import pytest

from qual.errors import InputError, UnavailableError
from rackwright.serving.weights import mounts, nas
from rackwright.serving.weights.facts import answers_for
from rackwright.serving.weights.fetch import fetch_weights, stored_folder
from rackwright.serving.weights.hub import Hub
from rackwright.serving.weights.store import UNFINISHED, prune
from rackwright.site.served import Model
from tests.serving.weights_sources import CONFIG, WEIGHTS, files_in, model_files, write_files

NO_HUB = Hub("no address")


@pytest.fixture
def source(tmp_path):
    return write_files(tmp_path / "export/tuned", model_files())


@pytest.fixture
def store(tmp_path):
    return tmp_path / "scratch/weights"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Sets a program on a PATH that has no real `mount`. Each call is logged in tmp_path/calls."""
    for folder in ("bin", "tmp"):
        (tmp_path / folder).mkdir()
    for name in ("timeout", "cp", "find", "sleep"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr(mounts, "MOUNTED", tmp_path / "mounted")

    def write(name, script):
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/calls\n{script}\n')
        (tmp_path / "bin" / name).chmod(0o755)

    write("mount.nfs", "")
    write("mount", 'cp -a "${5#*:}/." "$6"')
    write("umount", 'find "$2" -mindepth 1 -delete')
    return write


def fetch(source, store, say=print):
    return fetch_weights(Model(source=str(source)), store, NO_HUB, say)


def answer(source, store, may_mount=True):
    return answers_for({"m": {"source": str(source)}}, store, NO_HUB, may_mount)["m"]


def hub_cache(folder):
    snapshot = folder / "snapshots/abc"
    snapshot.mkdir(parents=True)
    for number, (name, content) in enumerate(model_files().items()):
        write_files(folder / "blobs", {str(number): content})
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    return snapshot


def test_changed_files_make_a_new_folder_and_leave_the_old(source, store):
    old = fetch(source, store)
    (source / "notes.md").write_text("no engine reads this")
    assert fetch(source, store) == stored_folder(Model(source=str(source)), store) == old
    (source / "model.safetensors").write_bytes(WEIGHTS[::-1])
    os.utime(source / "model.safetensors", (1, 1))
    assert not stored_folder(Model(source=str(source)), store)
    new = fetch(source, store)
    assert files_in(old) == model_files()
    assert (new / "model.safetensors").read_bytes() == WEIGHTS[::-1]
    assert (new / "config.json").samefile(old / "config.json")


def test_a_container_can_read_the_folder_but_other_users_cannot_reach_it(source, store):
    umask = os.umask(0o077)
    try:
        folder = fetch(source, store)
    finally:
        os.umask(umask)
    assert [path.stat().st_mode & 0o777 for path in (store, folder, folder / "config.json")] == [
        0o700,
        0o755,
        0o644,
    ]


def test_the_stored_copy_serves_when_the_source_is_gone(source, store):
    folder = fetch(source, store)
    shutil.rmtree(source)
    assert fetch(source, store) == folder
    found = answer(source, store)
    assert (found["facts"]["config"], found["folder"]) == (CONFIG, str(folder))
    assert "may be out of date" in found["warning"]


def test_a_source_that_changes_under_the_copy_is_not_stored(source, store):
    with pytest.raises(UnavailableError, match="changed while they were copied"):
        fetch(source, store, say=lambda _: os.utime(source / "model.safetensors", (1, 1)))
    assert list(store.glob("[!.]*")) == []


def test_links_of_the_hubs_cache_become_files(tmp_path, store):
    folder = fetch(hub_cache(tmp_path / "cache"), store)
    shutil.rmtree(tmp_path / "cache/blobs")
    assert files_in(folder) == model_files()


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("config.json", None, "no config.json"),
        ("config.json", b"{", "not valid JSON"),
        ("config.json", b"[]", "no JSON object"),
        ("config.json", "{}".encode("utf-8-sig"), "Save it as plain UTF-8"),
        ("config.json", "{}".encode("utf-16"), "Save it as plain UTF-8"),
        ("model.safetensors", None, "no weights that vLLM loads"),
        ("model.safetensors", b"", "holds no weights"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.safetensors", "../gone", "link that leads nowhere"),
        ("model.safetensors.index.json", b"{}", "names no files"),
    ],
)
def test_a_folder_that_is_no_model_is_refused_in_the_check(source, store, name, content, text):
    (source / name).unlink(missing_ok=True)
    if content is not None:
        ((source / name).symlink_to if isinstance(content, str) else (source / name).write_bytes)(content)
    assert text in answer(source, store)["problem"]
    with pytest.raises(InputError, match=text):
        fetch(source, store)


def test_a_file_given_as_the_source_is_explained(source, store):
    assert "Give its folder as `source`" in answer(source / "config.json", store)["problem"]


def test_nothing_lands_below_a_scratch_disk_that_is_missing(source, store, tmp_path, monkeypatch):
    for table in ("FSTAB", "MOUNTED"):
        monkeypatch.setattr(mounts, table, tmp_path / table)
    mounts.FSTAB.write_text(f"UUID=1 / ext4 defaults\nUUID=2 {store.parent} ext4 nofail 0 2\n")
    with pytest.raises(InputError, match="nothing is mounted at"):
        fetch(source, store)
    assert not store.parent.exists()
    mounts.MOUNTED.write_text(f"/dev/example {store.parent} ext4 rw 0 0\n")
    assert files_in(fetch(source, store)) == model_files()


def test_prune_deletes_only_what_we_stored(source, store, tmp_path):
    kept, old = fetch(source, store), fetch(shutil.copytree(source, tmp_path / "other"), store)
    theirs = [shutil.copytree(old, store / "my-copy"), write_files(store / "mine", {"a": b""})]
    (store / "link").symlink_to(source)
    recent, forgotten = (write_files(store / UNFINISHED / name, {"a.part": b""}) for name in "ab")
    os.utime(forgotten, (1, 1))
    assert prune(store, [kept]) == [old, forgotten]
    assert set(store.glob("[!.]*")) == {kept, *theirs, store / "link"}
    assert list((store / UNFINISHED).iterdir()) == [recent]
    assert files_in(kept) == files_in(source) == model_files()
    assert prune(tmp_path / "no-store", []) == []


def test_the_nas_is_mounted_read_only_while_it_is_read(source, store, tmp_path, stand_in):
    assert files_in(fetch(f"nas.invalid:{source}", store)) == model_files()
    mount, umount = (line.split() for line in (tmp_path / "calls").read_text().splitlines())
    assert {"ro", "soft"} <= set(mount[4].split(","))
    assert (mount[5], umount[0], umount[-1]) == (f"nas.invalid:{source}", "umount", mount[-1])
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_change_on_the_nas_is_noticed_and_its_outage_is_survived(source, store, stand_in):
    old = fetch(f"nas.invalid:{source}", store)
    os.utime(old / ".rackwright.json", (1, 1))
    (source / "tokenizer.json").write_text('{"new": 1}')
    new = fetch(f"nas.invalid:{source}", store)
    assert new != old
    stand_in("mount", "echo 'mount.nfs: No route to host' >&2; exit 32")
    assert fetch(f"nas.invalid:{source}", store) == new
    assert "No route to host" in answer("nas.invalid:/other", store)["problem"]


def test_links_on_the_nas_reach_its_blobs_but_not_the_nodes_files(source, store, tmp_path, stand_in):
    snapshot = hub_cache(tmp_path / "cache")
    assert files_in(fetch(f"nas.invalid:{snapshot}", store)) == model_files()
    (snapshot / "vocab.json").symlink_to(source / "config.json")
    with pytest.raises(InputError, match=r"vocab\.json is a link"):
        fetch(f"nas.invalid:{snapshot}", store)
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_nas_that_hangs_is_given_up(store, stand_in, monkeypatch):
    monkeypatch.setattr(nas, "TIMEOUT_SECONDS", 0.2)
    stand_in("mount", "sleep 600")
    with pytest.raises(UnavailableError, match=r"no answer in.*nas\.invalid is up"):
        fetch("nas.invalid:/models", store)


def test_the_fit_waits_where_the_nas_cannot_be_mounted_yet(store, tmp_path, stand_in):
    assert "check mode" in answer("nas.invalid:/models", store, may_mount=False)["later"]
    (tmp_path / "bin/mount.nfs").unlink()
    found = answer("nas.invalid:/models", store)
    assert "nfs-common" in found["later"]
    assert found["facts"] is found["problem"] is None
    assert not (tmp_path / "calls").exists()


def test_the_mount_of_a_killed_run_is_released(source, store, tmp_path, stand_in):
    dead, live = (tmp_path / f"tmp/rackwright-nas-{process}-x" for process in (99_999_999, os.getpid()))
    for folder in (dead, live):
        folder.mkdir()
    mounts.MOUNTED.write_text("".join(f"nas.invalid:/a {each} nfs4 ro 0 0\n" for each in (dead, live)))
    fetch(f"nas.invalid:{source}", store)
    assert list((tmp_path / "tmp").iterdir()) == [live]


def test_a_linked_folder_on_the_nas_does_not_reach_the_nodes_files(source, store, tmp_path, stand_in):
    (source / "1_Pooling").symlink_to(write_files(tmp_path / "private", {"settings.json": b"{}"}))
    with pytest.raises(InputError, match=r"1_Pooling/settings\.json is a link"):
        fetch(f"nas.invalid:{source}", store)


def test_a_copy_that_broke_off_before_its_index_is_refused(source, store):
    (source / "model.safetensors").rename(source / "model-00001-of-00002.safetensors")
    assert "with 1 of 2 parts" in answer(source, store)["problem"]
    (source / "model-00002-of-00002.safetensors").write_bytes(WEIGHTS)
    assert answer(source, store)["facts"]["weights_bytes"] == 2 * len(WEIGHTS)
