"""The backup's file."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError
from rackwright.backup import sealing
from rackwright.backup.content import Content
from rackwright.backup.sealing import PASSPHRASE_VARIABLE, read_backup, read_passphrase, write_backup
from tests.fuzzing import fuzz

PASSPHRASE = "twelve or more, très"
CONTENT = Content(
    created_at=datetime(2026, 6, 1, 12, tzinfo=UTC),
    authority={"ca.key": b"the key of the CA"},
    databases={"register.sqlite": bytes(range(256))},
    key_record=None,
    client_keys={"default": "rw-a-client-key"},
)


@pytest.fixture
def sealed(tmp_path, monkeypatch):
    monkeypatch.setattr(sealing, "_SCRYPT_COST", 16)
    return write_backup(tmp_path, CONTENT, PASSPHRASE)


def test_it_is_private_opens_with_its_passphrase_and_replaces_no_file(sealed):
    assert sealed.name == "rackwright-20260601T120000Z.backup"
    assert sealed.stat().st_mode & 0o777 == 0o600
    assert json.loads(sealed.read_text())["format"] == 1
    assert read_backup(sealed, PASSPHRASE) == CONTENT
    with pytest.raises(InputError, match="the passphrase is not the one"):
        read_backup(sealed, PASSPHRASE.upper())
    with pytest.raises(InputError, match="replaces no file"):
        write_backup(sealed, CONTENT, PASSPHRASE)


def test_a_copy_that_got_other_line_ends_on_its_way_opens(sealed):
    sealed.write_bytes(sealed.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_backup(sealed, PASSPHRASE) == CONTENT


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda raw: raw[:-40], "damaged or cut short"),
        (lambda raw: raw[:-60] + bytes([raw[-60] ^ 1]) + raw[-59:], "damaged or cut short"),
        (lambda raw: raw.replace(b'"salt": "', b'"salt": "0'), "damaged or cut short"),
        (lambda raw: raw.replace(b'"format": 1', b'"format": 2'), "format 2, not 1"),
        (lambda _: b"", "it is no backup"),
        (lambda _: b'{"format": 1, "verdict": "pass"}', "it is no backup"),
        (lambda _: b"\x1f\x8b\x08\x00\xff", "it is no backup"),
    ],
)
def test_a_damaged_or_foreign_file_is_told_from_a_wrong_passphrase(sealed, spoil, message):
    sealed.write_bytes(spoil(sealed.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_backup(sealed, PASSPHRASE)


@pytest.mark.parametrize(
    "saved", ["{}", "{}\n", "\ufeff{}\r\n\r\n", "twelve or more, tre\u0300s", "twelve\u00a0or more, très"]
)
def test_a_passphrase_is_the_same_however_it_was_saved(saved, tmp_path, monkeypatch):
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "another, which the file beats")
    (tmp_path / "p").write_bytes(saved.format(PASSPHRASE).encode())
    assert read_passphrase(str(tmp_path / "p")) == PASSPHRASE


def test_a_short_passphrase_is_refused_and_a_misplaced_one_is_not_repeated(monkeypatch):
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "short")
    with pytest.raises(InputError, match="12 characters"):
        read_passphrase("")
    with pytest.raises(InputError, match="No such file") as refusal:
        read_passphrase(PASSPHRASE)
    assert PASSPHRASE not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_passphrase_that_powershell_saved_is_the_same(encoding, tmp_path):
    (tmp_path / "p").write_bytes(f"{PASSPHRASE}\r\nsecond line\r\n".encode(encoding))
    assert read_passphrase(str(tmp_path / "p")) == f"{PASSPHRASE}\nsecond line"


def test_a_misplaced_passphrase_that_looks_like_a_home_is_refused():
    with pytest.raises(InputError, match=r"^backup_passphrase_file: No such file"):
        read_passphrase("~nobody has this name")


def test_files_past_their_limits_are_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(sealing.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 1 GiB"):
        read_backup(tmp_path / "huge", PASSPHRASE)
    with pytest.raises(InputError, match="larger than 64 KiB"):
        read_passphrase(str(tmp_path / "huge"))


def test_content_of_another_release_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sealing, "_SCRYPT_COST", 16)
    with pytest.raises(InputError, match="Use the one that wrote it"):
        write_backup(tmp_path, CONTENT.model_copy(update={"authority": {"new.key": b""}}), PASSPHRASE)


@fuzz(150)
@given(st.integers(0, 1200), st.integers(0, 40), st.binary(max_size=8))
def test_a_file_with_any_damage_gives_its_content_or_is_refused(sealed, start, length, patch):
    raw, copy = sealed.read_bytes(), sealed.with_name("copy")
    copy.write_bytes(raw[:start] + patch + raw[start + length :])
    try:
        assert read_backup(copy, PASSPHRASE) == CONTENT
    except InputError as refusal:
        assert "passphrase" not in str(refusal).removeprefix(str(copy))  # noqa: PT017
