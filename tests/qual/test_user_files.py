import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from qual.documents import parse_json_or_yaml
from qual.errors import InputError
from qual.user_files import decode, read_limited


def read(path):
    return read_limited(path, 1024, if_unreadable="Check it.", if_larger="Split it.")


@pytest.fixture(params=["file", "pipe"])
def holding(request, tmp_path):
    reader, writer = os.pipe()

    def make(content):
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(content)
        (tmp_path / "file").write_bytes(content)
        return Path(f"/dev/fd/{reader}") if request.param == "pipe" else tmp_path / "file"

    yield make
    os.close(reader)


@pytest.mark.parametrize("size", [0, 1, 2, 1024])
def test_all_is_read_up_to_the_limit(holding, size):
    content = (bytes(range(256)) * 4)[:size]
    assert read(holding(content)) == content


def test_one_byte_more_is_refused(holding):
    with pytest.raises(InputError, match=r"it is larger than 1 KiB\. Split it\.$"):
        read(holding(bytes(1025)))


@pytest.mark.parametrize(
    ("name", "cause"), [("missing", "No such file or directory"), (".", "Is a directory")]
)
def test_what_cannot_be_read_is_named_with_its_cure(tmp_path, name, cause):
    with pytest.raises(InputError) as caught:
        read(tmp_path / name)
    assert str(caught.value) == f"{tmp_path / name}: {cause}. Check it."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["", "a", "name\r\ncafé\n"])
def test_each_unicode_encoding_is_read(text, encoding):
    assert decode(text.encode(encoding), "sheet") == text


def test_another_encoding_is_refused_at_its_line_unless_it_may_be_replaced():
    content = "name\ncafé\n".encode("latin-1")
    with pytest.raises(InputError, match=r"^sheet:2: it is not UTF-8"):
        decode(content, "sheet")
    assert decode(content, "sheet", errors="replace") == "name\ncaf\ufffd\n"


@pytest.mark.parametrize("text", ["!!int ", "!!int x", "!!int [1]", "!!float ", "a: !!bool x", "0x_"])
def test_a_value_that_does_not_fit_its_tag_is_refused(text):
    with pytest.raises(InputError, match=r"^file(:1)?: not valid YAML"):
        parse_json_or_yaml(text.encode(), "file")


@pytest.mark.parametrize("form", ["a: 1{}", "a: 0x1{}", "a: 0{}", "? 1{}", '{{"a":\t1{}}}'])
@pytest.mark.parametrize("digits", [400, 5000])
def test_a_huge_integer_is_refused(form, digits):
    with pytest.raises(InputError, match=r"^file.*a number has more than 100 digits"):
        parse_json_or_yaml(form.format("7" * digits).encode(), "file")


def test_output_survives_an_ascii_locale_and_stays_json():
    program = """
import typer
from qual.command_line import run_program
program = typer.Typer()
program.command("show")(lambda: print('"caf\\xe9 \\U0001f525"'))
run_program(program, "show")
"""
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    ended = subprocess.run([sys.executable, "-c", program], env=ascii_only, capture_output=True, check=True)
    assert json.loads(ended.stdout.decode("ascii")) == "café \U0001f525"
