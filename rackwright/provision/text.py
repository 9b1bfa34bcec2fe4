"""Users' text, made safe for the files that the roles write."""

import json
import re
from collections.abc import Iterable
from typing import Any

from qual.errors import InputError


def systemd_command(words: Iterable[object]) -> str:
    """One line for ExecStart, in which systemd splits and expands nothing that it should not."""
    return " ".join(_systemd_word(str(word)) for word in words)


def json_settings(text: str, path: str) -> dict[str, Any]:
    """The object in a settings file that someone may have edited. An empty file has no settings."""
    cure = "Correct it or remove it; nothing in it was changed."
    try:
        settings = json.loads(text.removeprefix("\ufeff").rstrip() or "{}")
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). {cure}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path}: it holds no JSON object. {cure}")
    return settings


def _systemd_word(word: str) -> str:
    if re.fullmatch(r"[\w./:=,+-]+", word, re.ASCII):
        return word
    # JSON's escapes are all ones that systemd reads too.
    return json.dumps(word, ensure_ascii=False).replace("%", "%%").replace("$", "$$")
