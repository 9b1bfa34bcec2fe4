"""Runs in the machines' own Python, and keeps the bytecode of what it imports from a zip file.

Each Ansible task arrives as a zip of sources, and compiling them again is half of its cost. In the lab
all machines pay that from the same few cores. An entry is named by the source, so it cannot go stale.
"""

import _imp
import marshal
import os
import zipimport
from types import CodeType

_FOLDER = "/var/cache/zip-bytecode"


def _compile_once(path: str, source: bytes) -> CodeType:
    # Neither pathlib nor contextlib, which every start of Python would then import.
    entry = f"{_FOLDER}/{_imp.source_hash(0, source).hex()}"
    try:
        with open(entry, "rb") as file:  # noqa: PTH123
            code: CodeType = marshal.loads(file.read())
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    except (OSError, EOFError, ValueError):
        code = _compile(path, source)
        try:
            with open(entry, "xb") as file:  # noqa: PTH123
                file.write(marshal.dumps(code))
        except OSError:
            pass  # another process is writing it, or this one is not root's
    return code


if os.path.isdir(_FOLDER):  # noqa: PTH112
    _compile = vars(zipimport)["_compile_source"]
    vars(zipimport)["_compile_source"] = _compile_once
