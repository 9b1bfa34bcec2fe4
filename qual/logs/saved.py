"""The lines of a kernel log that someone saved."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from qual.errors import InputError

MAX_MIB = 512
SAVE_CURE = "Save one with: sudo dmesg > kernel.log, or for the boot before: sudo journalctl -k -b -1."

_GZIP = b"\x1f\x8b"
_JOURNAL = b"LPKSHHRH"
_OTHER_ARCHIVES = (b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh")
_TAR, _TAR_OFFSET = b"ustar", 257
# What ASCII becomes when it is read as UTF-16, or UTF-16 when it is read one byte off.
_MISREAD = re.compile("[^\x00-\u08ff]{8}")
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_KERNEL_LINE = re.compile(
    r"""^\W{0,2}(?:<\d{1,3}>)?\[\ {0,8}\+?\d{1,10}\.\d{6}\]             # dmesg, and its -r and -H
    | ^\[\w{2,3}\ \w{3}\ {1,2}\d{1,2}\ \d\d:\d\d:\d\d\ \d{4}\]          # dmesg -T
    | ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d,\d{6}                             # dmesg --time-format iso
    | ^kern\ {0,2}:[a-z\ ]{6}:                                          # dmesg -x
    | ^[0-7],\d{1,20},\d{1,20},[-c+]                                    # /dev/kmsg
    | :\d\d:\d\d\S{0,16}\ (?:\S{1,255}\ )?kernel:\                      # syslog and journalctl
    | ^(?:NVRM:|Linux\ version\ \d|[\w-]{1,30}\ \w{4}:\w\w:\w\w\.\d:)   # no prefix at all
    | "_TRANSPORT"\ ?:\ ?"kernel"                                       # journalctl -o json
    """,
    re.VERBOSE,
)


def is_kernel_line(line: str) -> bool:
    return bool(_KERNEL_LINE.search(line))


def name_of(file: Path) -> str:
    return "standard input" if str(file) == "-" else str(file)


def _too_large(file: Path) -> InputError:
    cure = "Give its end, as in: tail -c 400M FILE | qual logs -"
    return InputError(f"{name_of(file)}: more than {MAX_MIB} MiB of log. {cure}")


def _read_to_limit(stream: io.BufferedIOBase, file: Path) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(1 << 20):
        content.write(chunk)
        if content.tell() > MAX_MIB << 20:
            raise _too_large(file)
    return content.getvalue()


def _read(file: Path) -> bytes:
    if str(file) == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("standard input: nothing is piped in. Try: sudo dmesg | qual logs -")
        return _read_to_limit(sys.stdin.buffer, file)  # type: ignore[arg-type]
    if file.is_char_device() or file.is_block_device():  # /dev/kmsg has no end
        raise InputError(f"{file}: a device, not a saved log. Try: sudo dmesg | qual logs -")
    if file.stat().st_size > MAX_MIB << 20:
        raise _too_large(file)
    with file.open("rb") as stream:
        return _read_to_limit(stream, file)


def _content(file: Path) -> bytes:
    name = name_of(file)
    try:
        content = _read(file)
        if content.startswith(_GZIP):
            content = _read_to_limit(gzip.GzipFile(fileobj=io.BytesIO(content)), file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        cure = "Copy it again, or read what is left with: zcat FILE | qual logs -"
        raise InputError(f"{name}: the gzip file is damaged or cut short. {cure}") from None
    except OSError as error:
        cure = "Read it with sudo." if isinstance(error, PermissionError) else "Give the path of a log file."
        raise InputError(f"{name}: cannot be read: {error.strerror}. {cure}") from None
    if content.startswith(_JOURNAL):
        raise InputError(f"{name}: a binary journal. Try: journalctl --file FILE | qual logs -")
    if content.startswith(_OTHER_ARCHIVES):
        raise InputError(f"{name}: an archive, and only gzip is read. Unpack it first.")
    if content.startswith(_TAR, _TAR_OFFSET):
        cure = "Unpack it with tar -xf FILE, and give the kernel log in it."
        raise InputError(f"{name}: a tar archive, not one log. {cure}")
    if content.startswith(_GZIP) or b"\n" + _GZIP in content:
        cure = "Unpack each part, as in: zcat -f kern.log* | qual logs -"
        raise InputError(f"{name}: part of it is still compressed. {cure}")
    return content


def _text(content: bytes) -> io.TextIOWrapper:
    """Where encodings are mixed, as after `>>`, dropping the NULs leaves the ASCII of them all."""
    encoding = json.detect_encoding(content)
    if not encoding.startswith("utf-8"):
        wide = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace")
        if not any(map(_MISREAD.search, iter(lambda: wide.read(1 << 20), ""))):
            wide.seek(0)
            return wide
    return io.TextIOWrapper(io.BytesIO(content.replace(b"\0", b"")), "utf-8-sig", errors="replace")


def _cleaned(line: str) -> str:
    line = line.replace("\0", "")  # left by a crash, just where the last words are
    return _COLOUR.sub("", line) if "\x1b" in line else line


def read_lines(file: Path) -> Iterator[str]:
    """`-` is standard input, which is read to its end before this returns. Raises InputError."""
    content = _content(file)
    if content.startswith(bytes(4)):  # a log that was rotated by truncation
        content = content.lstrip(b"\0")
    return map(_cleaned, _text(content))
