"""Which files make up an inventory, and whether one is fit to be handed to Ansible."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ansible import constants
from ansible.inventory.manager import IGNORED

from qual.errors import InputError
from qual.user_files import read_limited
from rackwright.site.model import MAX_NODES
from rackwright.site.places import short_path

MAX_FILE_BYTES = 4 << 20
YAML_SUFFIXES = ("", ".yml", ".yaml", ".json")


def locate(sources: Sequence[str]) -> list[str]:
    """Ansible remembers folders by the name it was given, which must not depend on the working folder."""
    located = []
    for source in sources or constants.DEFAULT_HOST_LIST:
        path = Path(source).expanduser().absolute()
        if os.path.lexists(path):
            located.append(str(path))
        elif "," in source:  # a list of hosts
            located.append(source)
        else:
            cure = "Check the path after -i." if sources else _no_default_cure()
            raise InputError(f"{short_path(source)}: there is no such inventory. {cure}")
    return located


def _no_default_cure() -> str:
    if not constants.CONFIG_FILE and Path("ansible.cfg").exists():
        return "Ansible ignores the ansible.cfg here, as anyone may write to this folder. Run `chmod o-w .`."
    return (
        "Run this in the site's folder, which has ansible.cfg, or name an inventory with -i. "
        "`rackwright init DIR USER@HOST` makes such a folder."
    )


def hosts_files(source: Path) -> Iterator[Path]:
    """In the order in which Ansible reads them."""
    if os.path.isdir(source):  # noqa: PTH112 (Path.is_dir raises for a long list of hosts)
        for path in sorted(source.iterdir()):
            if not IGNORED.search(os.fsencode(path.name)):
                yield from hosts_files(path)
    elif os.path.isfile(source):  # noqa: PTH113
        yield source


def read_file(path: Path) -> bytes:
    place = Path(short_path(str(path)))
    content = read_limited(
        place, MAX_FILE_BYTES, if_unreadable="Check its owner and mode.", if_larger="Split it in several."
    )
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{place}: it is UTF-16, which Ansible cannot read. Save it as UTF-8.")
    return content


def refuse_endless_ranges(path: Path) -> None:
    """Ansible would spell out every name of `node[1:100000000]` before anything could count them."""
    for number, line in enumerate(read_file(path).splitlines(), 1):
        pattern = re.split(rb"[\s=#]", line.strip(), maxsplit=1)[0]
        count = 1
        for first, last in re.findall(rb"\[(\d{0,30}):(\d{1,30})\]", pattern):
            count *= max(int(last) - int(first or 0) + 1, 1)
        if count > MAX_NODES:
            raise InputError(
                f"{short_path(str(path))}:{number}: the range names more than {MAX_NODES} hosts. Shorten it."
            )
