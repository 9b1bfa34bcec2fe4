"""Files that set Rackwright's variables, and that Ansible never reads because of their name or place."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from ansible.parsing.dataloader import DataLoader

from qual.errors import InputError
from qual.words import printable
from rackwright.site.places import short_path
from rackwright.site.sources import read_file
from rackwright.site.variables import known_variables
from rackwright.words import listing

_SET_ASIDE = re.compile(
    r"^\.|(~|\.(bak|old|orig|off|disabled|dist|example|sample|md|save)|\.ya?ml[._-]\d[\d._-]*)$"
)
_ENDINGS = re.compile(r"(\.(ya?ml|json|txt|ini|cfg|conf))+$", re.IGNORECASE)


class UnreadFile(NamedTuple):
    variables: list[str]
    message: str
    is_beside_the_playbook: bool  # where someone who knows Ansible expects it to win


def unread_files(sources: Sequence[str], groups: Mapping[str, Sequence[str]]) -> Iterator[UnreadFile]:
    paths = [Path(source) for source in sources if "," not in source]
    folders = list(dict.fromkeys(path if path.is_dir() else path.parent for path in paths))
    for folder in folders:
        around = [folder.parent] if (folder.parent / "ansible.cfg").exists() else []
        for kind, names in (("group", set(groups)), ("host", set(groups["all"]))):
            proper = folder / f"{kind}_vars"
            misplaced = (
                (file, f"Move {_it_or_its_lines(proper / file.name)} to {short_path(str(proper))}/.")
                for near in (folder, *around)
                for other in sorted(near.glob(f"{kind}*var*"))
                if not (near in folders and other.name == proper.name)
                for file in _files(other)
            )
            for file, cure in (*_misnamed(proper, kind, names), *misplaced):
                if variables := _variables_in(file):
                    lost = f"Ansible does not read this file, so nothing comes of its {listing(variables, 3)}"
                    message = printable(f"{short_path(str(file))}: {lost}. {cure}")
                    is_beside = any(file.is_relative_to(near / proper.name) for near in around)
                    yield UnreadFile(variables, message, is_beside)


def _misnamed(folder: Path, kind: str, names: Collection[str]) -> Iterator[tuple[Path, str]]:
    loader = DataLoader()
    for entry in sorted(folder.glob("*")):
        owner = entry.name if entry.name in names else _ENDINGS.sub("", entry.name)
        read = set(map(Path, loader.find_vars_files(str(folder), owner))) if owner in names else set()
        for file in (each for each in _files(entry) if each not in read):
            if owner not in names:
                meant = folder / f"{_meant(owner, kind, names)}.yml"
                verb = "move its lines" if meant.exists() else "rename it"
                yield file, f'There is no {kind} "{owner}": {verb} to {meant.name}.'
            elif others := sorted(each for each in read if not each.is_relative_to(entry)):
                yield file, f"Move its lines to {short_path(str(others[0]))}, which is read in its place."
            else:
                yield file, "Rename it to end in .yml."


def _it_or_its_lines(target: Path) -> str:
    return "its lines" if target.exists() else "it"


def _meant(owner: str, kind: str, names: Collection[str]) -> str:
    if kind == "group":
        return next(iter(get_close_matches(owner.lower(), names, n=1)), "all")
    return min((name for name in names if name.startswith(f"{owner}.")), default="HOST")


def _files(entry: Path) -> list[Path]:
    paths = [] if _SET_ASIDE.search(entry.name) else [entry, *sorted(entry.rglob("*"))]
    return [path for path in paths if path.is_file() and not _SET_ASIDE.search(path.name)]


def _variables_in(file: Path) -> list[str]:
    try:
        text = read_file(file).decode("utf-8-sig", errors="replace")
    except InputError:  # nothing shows that it was meant for us
        return []
    names = dict.fromkeys(re.findall(r"^(\w+) *:", text, re.MULTILINE))
    return [name for name in names if name in known_variables()]
