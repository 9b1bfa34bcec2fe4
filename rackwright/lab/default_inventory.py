"""While the lab is up, it is the default inventory of the folder that it was started in."""

import re
from pathlib import Path

_NOTE = "# Until `rackwright lab down`, in place of: "
_SETTING = re.compile(r"^inventory *[=:] *(.*?) *(?=\r?$)", re.MULTILINE)
_LENT = re.compile(rf"^{re.escape(_NOTE)}([^\r\n]*)\r?\ninventory[^\r\n]*", re.MULTILINE)


def lend(folder: Path) -> bool:
    """Points the ansible.cfg beside the lab's inventory at it. False if there is no such setting."""
    settings = _settings_beside(folder)
    text = _read(settings)
    if (setting := _SETTING.search(text)) and setting[1] != folder.name:
        lent = f"{_NOTE}{setting[0]}\ninventory = {folder.name}"
        _write(settings, text[: setting.start()] + lent + text[setting.end() :])
    return setting is not None


def give_back(folder: Path) -> None:
    settings = _settings_beside(folder)
    if _LENT.search(text := _read(settings)):
        _write(settings, _LENT.sub(r"\1", text))


def _settings_beside(folder: Path) -> Path:
    return folder.absolute().with_name("ansible.cfg")


def _read(settings: Path) -> str:
    return settings.read_bytes().decode(errors="surrogateescape") if settings.is_file() else ""


def _write(settings: Path, text: str) -> None:
    """In place, so that root does not become its owner."""
    settings.write_bytes(text.encode(errors="surrogateescape"))
