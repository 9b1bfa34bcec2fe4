"""A copy of a node's /sys and /proc, so that qual's own readers can describe a node that lacks qual."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Base64Bytes, BaseModel

_NAMES_BY_FOLDER = {
    "proc": "cpuinfo meminfo mounts",
    "run/udev/data": "b[0-9]*",
    "sys/block/*": "size removable dev serial dm/name slaves/* *[0-9]/partition",
    "sys/block/*/device": "type model serial vpd_pg80 transport nvme*/transport",
    "sys/bus/pci/devices/*": "class vendor device driver physfn max_link_* current_link_width",
    "sys/bus/pci/slots/*": "address",
    "sys/class/dmi/id": "board_* bios_* sys_vendor product_name product_serial",
    "sys/class/net/*": "operstate carrier speed phy80211 wireless parent",
    "sys/class/net/*/device": "vendor device physfn",
    "sys/devices/system/cpu/cpu[0-9]*/topology": "thread_siblings_list",
    "sys/firmware/dmi": "tables/DMI entries/*/raw",
}
PATTERNS = [f"{folder}/{name}" for folder, names in _NAMES_BY_FOLDER.items() for name in names.split()]


def _stays_inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts or "\0" in path:
        raise ValueError(f"{path!r} leads out of the copy")
    return path


_Inside = Annotated[str, AfterValidator(_stays_inside)]


class Snapshot(BaseModel):
    """As the module `node_hardware` returns it."""

    folders: list[_Inside]
    links: dict[_Inside, _Inside]
    files: dict[_Inside, Base64Bytes]

    @contextmanager
    def as_tree(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="rackwright-") as name:
            root = Path(name).resolve()
            for folder in self.folders:
                (root / folder).mkdir(parents=True, exist_ok=True)
            for file, content in self.files.items():
                (root / file).parent.mkdir(parents=True, exist_ok=True)
                (root / file).write_bytes(content)
            for link, target in self.links.items():
                (root / link).symlink_to(root / target)
            yield root
