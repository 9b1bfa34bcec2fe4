"""The files that make apt see only the bundle. The machine's own sources are hidden, and not changed.

Indexes are read from this machine's disk, so they need no signature, key or clock, and `apt-get update`
works while the control host is down. Only packages come from there, and apt holds them to the index.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .download import chunks

SWITCH = Path("etc/apt/apt.conf.d/99rackwright-bundle")
FOLDER = Path("var/lib/rackwright-bundle/apt")
MIRRORS = FOLDER / "mirrors"  # has the control host's address


def source_files(root: Path, url: str, index: Mapping[str, Any], fetch: bool) -> dict[Path, str]:
    """In the order in which to write them. The indexes of earlier bundles stay, for a rollback."""
    folder, suite = root / FOLDER, Path(index["name"]).stem
    files = {}
    if fetch and not (folder / "sources" / f"{suite}.list").exists():
        files[folder / suite / "Packages"] = b"".join(chunks(url, index)).decode()
    return files | {
        folder / suite / "Release": (
            f"Origin: Rackwright bundle\nSuite: {suite}\nDate: Thu, 01 Jan 2015 00:00:00 UTC\n"
            f"SHA256:\n {index['sha256']} {index['size_bytes']} Packages\n"
        ),
        root / MIRRORS: f"file:{folder}\ttype:index\n{url}\ttype:deb\n",
        folder / "sources" / f"{suite}.list": f"deb [trusted=yes] mirror+file:{root / MIRRORS} {suite}/\n",
        root / SWITCH: (
            "// Written by Rackwright while bundle_dir is set. Without this file, apt has its own sources.\n"
            f"// Index {suite}\n"  # a change here tells the next install that its lists are stale
            'Dir::Etc::SourceList "/dev/null";\n'
            f'Dir::Etc::SourceParts "{folder}/sources";\n'
            f'Acquire::http::Proxy::{_host(url)} "DIRECT";\n'
        ),
    }


def _host(url: str) -> str:
    return url.removeprefix("http://").rpartition(":")[0].strip("[]")
