"""The node's side, on files of the test's own. Scripts stand in for mount, umount and systemctl."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from rackwright.extras import cuda, nas, outcome
from rackwright.extras.nas import Share
from rackwright.serving.weights import mounts

OWN_LINES = "# mine\r\nUUID=1 / ext4 defaults 0 1\n"
SHARE = Share("nas.invalid:/my files")


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = SimpleNamespace(**{name: tmp_path / name for name in ("fstab", "mounted", "calls", "data", "bin")})
    node.fstab.write_text(OWN_LINES)
    node.mounted.touch()
    node.calls.touch()
    node.bin.mkdir()

    def program(name, script):
        (node.bin / name).write_text(f'#!/bin/sh\necho {name} "$@" >>{node.calls}\n{script}\n')
        (node.bin / name).chmod(0o755)

    node.program = program
    program("mount", f'grep -F " $2 " {node.fstab} >>{node.mounted}')
    program("umount", f'sed -i "\\| $3 nfs|d" {node.mounted}')
    program("systemctl", "")
    monkeypatch.setenv("PATH", f"{node.bin}:{os.environ['PATH']}")
    monkeypatch.setattr(mounts, "FSTAB", node.fstab)
    monkeypatch.setattr(mounts, "MOUNTED", node.mounted)
    monkeypatch.setattr(outcome, "RECORDS", tmp_path / "records")
    monkeypatch.setattr(cuda, "LOCAL", tmp_path)
    monkeypatch.setattr(cuda, "PROFILE", tmp_path / "profile.sh")
    return node


def test_a_mount_comes_changes_and_goes_and_other_lines_stay(node):
    due = nas.provide({node.data: SHARE}, dry_run=True)
    assert (node.fstab.read_bytes(), node.data.exists()) == (OWN_LINES.encode(), False)
    assert nas.provide({node.data: SHARE}, dry_run=False) == due
    assert mounts.mounts_in(node.mounted) == [(SHARE.source, node.data, "nfs")]
    assert nas.provide({node.data: SHARE}, dry_run=False) == outcome.Outcome()
    nas.provide({node.data: Share("other.invalid:/x", read_only=True)}, dry_run=False)
    assert node.mounted.read_text().startswith(f"other.invalid:/x {node.data} nfs ro,")
    nas.provide({}, dry_run=False)
    assert (node.fstab.read_bytes(), node.mounted.read_text()) == (OWN_LINES.encode(), "")
    assert not any(outcome.RECORDS.iterdir())


def test_after_a_boot_the_automount_is_neither_woken_nor_left_behind(node, monkeypatch):
    nas.provide({node.data: SHARE}, dry_run=False)
    node.mounted.write_text(f"systemd-1 {node.data} autofs rw 0 0\n")
    node.calls.write_text("")
    stat = os.stat

    def stat_outside(path, **how):
        assert not Path(path).is_relative_to(node.data), "that hangs while the NAS is down"
        return stat(path, **how)

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", stat_outside)
        assert nas.provide({node.data: SHARE}, dry_run=False) == outcome.Outcome()
        assert "network mount" in nas.provide({node.data / "in": SHARE}, dry_run=True).obstacles[0]
        nas.provide({}, dry_run=False)
    [call] = node.calls.read_text().splitlines()
    assert call.startswith("systemctl stop ")
    assert call.endswith("-data.automount")


def test_a_mount_in_use_keeps_its_line(node):
    nas.provide({node.data: SHARE}, dry_run=False)
    before = node.fstab.read_text()
    node.program("umount", "echo target is busy. >&2; exit 32")
    for shares in ({}, {node.data: Share("other.invalid:/x")}):
        assert "target is busy" in nas.provide(shares, dry_run=False).obstacles[0]
    assert node.fstab.read_text() == before
    assert any(outcome.RECORDS.iterdir())


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sleep 60", "no answer in 0.2 s"),
        (
            r"printf 'access denied\nmount: (hint) your fstab\n  the old version\n' >&2; exit 32",
            "access denied",
        ),
    ],
)
def test_a_nas_that_does_not_mount_is_named_with_the_cause(node, monkeypatch, script, cause):
    if "sleep" in script:
        monkeypatch.setattr(nas, "TIMEOUT_SECONDS", 0.2)
    node.program("mount", script)
    assert f"{cause}. Check that nas.invalid is up" in nas.provide({node.data: SHARE}, False).obstacles[0]


@pytest.mark.parametrize(
    ("prepare", "said"),
    [
        (lambda node: (node.data / "results").mkdir(parents=True), "is not empty"),
        (lambda node: node.data.symlink_to(node.bin), "is a link"),
        (lambda node: node.mounted.write_text(f"/dev/x {node.data} ext4 rw\n"), "something else is mounted"),
        (lambda node: node.fstab.write_text(f"/dev/x {node.data}/ ext4 rw\n"), "has something else at"),
        (
            lambda node: node.fstab.write_text(f"nas.invalid:/my\\040files/ {node.data} nfs4 soft"),
            "of your own",
        ),
    ],
)
def test_what_is_there_is_left_alone(node, prepare, said):
    prepare(node)
    before = node.fstab.read_bytes()
    result = nas.provide({node.data: SHARE}, dry_run=False)
    assert said in "".join(result.obstacles + result.notes)
    assert (node.fstab.read_bytes(), node.calls.read_text()) == (before, "")


def install_toolkit(version):
    """As NVIDIA's packages do, it takes the link over."""
    cuda.provide(version, install_is_next=True, dry_run=False)
    (cuda.LOCAL / f"cuda-{version}").mkdir()
    (cuda.LOCAL / "cuda").unlink(missing_ok=True)
    (cuda.LOCAL / "cuda").symlink_to(f"cuda-{version}")
    cuda.provide(version, install_is_next=False, dry_run=False)


def test_the_link_follows_our_toolkits_and_stays_with_anothers(node):
    install_toolkit("12.9")
    install_toolkit("13.0")
    assert (cuda.LOCAL / "cuda").readlink() == Path("cuda-13.0")
    (cuda.LOCAL / "cuda").unlink()
    (cuda.LOCAL / "cuda").symlink_to("bin")
    install_toolkit("13.1")
    assert (cuda.LOCAL / "cuda").readlink() == Path("bin")
    assert "cuda-13.1/bin" in cuda.PROFILE.read_text()
    assert cuda.provide("13.1", install_is_next=False, dry_run=False).steps == []
    cuda.provide("", install_is_next=False, dry_run=False)
    assert not cuda.PROFILE.exists()
    assert not any(outcome.RECORDS.iterdir())


def test_a_link_that_its_owner_moves_while_the_install_is_deferred_stays_moved(node):
    (cuda.LOCAL / "cuda").symlink_to("records")
    cuda.provide("13.1", install_is_next=True, dry_run=False)
    (cuda.LOCAL / "cuda").unlink()
    (cuda.LOCAL / "cuda").symlink_to("bin")
    install_toolkit("13.1")
    assert (cuda.LOCAL / "cuda").readlink() == Path("bin")


def test_a_toolkit_from_the_runfile_is_not_installed_over(node):
    assert cuda.needs_install("13.1", [])
    (cuda.LOCAL / "cuda-13.1/bin/nvcc").mkdir(parents=True)
    assert not cuda.needs_install("13.1", [])
    assert cuda.needs_install("13.1", ["cuda-nvcc-13-1"])


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 2, "given": {}}'])
def test_a_damaged_record_is_not_taken_for_an_empty_one(node, text):
    outcome.keep_text(outcome.RECORDS / "accounts.json", text)
    with pytest.raises(outcome.ObstacleError, match=r"accounts\.json is damaged"):
        outcome.read_record("accounts")
