"""Whether a bundle is still what was collected. It goes by content, so a copy's times and modes are free."""

import fcntl
import hashlib
from pathlib import Path

from qual.errors import RackwrightError
from rackwright.bundle.manifest import CHECKSUMS, COPY_AGAIN, MANIFEST, File, Manifest, read_manifest
from rackwright.cache import cache_folder
from rackwright.words import listing


def measure(path: Path) -> File:
    with path.open("rb") as stream:
        return File(sha256=hashlib.file_digest(stream, "sha256").hexdigest(), size_bytes=stream.tell())


def fingerprint(folder: Path) -> str:
    """It stands for the whole bundle, since the manifest has every other file's checksum."""
    return measure(folder / MANIFEST).sha256


def fault_of(path: Path, expected: File) -> str | None:
    try:
        if (size_bytes := path.stat().st_size) != expected.size_bytes:
            return f"has {size_bytes} of {expected.size_bytes} bytes"
        return None if measure(path) == expected else "has another checksum"
    except FileNotFoundError:
        return "is missing"
    except OSError as error:
        return f"cannot be read ({error.strerror})"


def faults_in(folder: Path, manifest: Manifest) -> dict[str, str]:
    """Reads every byte. Files that the manifest does not name are never used, so they are no fault."""
    sums = manifest.checksums(fingerprint(folder)).encode()
    expected = File(size_bytes=len(sums), sha256=hashlib.sha256(sums).hexdigest())
    if fault := fault_of(folder / CHECKSUMS, expected):
        return {CHECKSUMS: f"{fault}, so it or {MANIFEST} is damaged"}
    faults = {name: fault_of(folder / name, file) for name, file in manifest.files.items()}
    return {name: fault for name, fault in faults.items() if fault}


def damage_text(folder: Path, faults: dict[str, str]) -> str:
    found = listing((f"{name} {fault}" for name, fault in faults.items()), most=5)
    return f"The bundle in {folder} is damaged: {found}. {COPY_AGAIN}"


def sound_manifest(folder: Path) -> Manifest:
    """Every node of every run asks, so the files are read again only once one of them was touched."""
    manifest = read_manifest(folder)
    record = cache_folder() / "bundles" / fingerprint(folder)
    record.parent.mkdir(parents=True, exist_ok=True)
    with record.open("a+") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        stream.seek(0)
        stamp = _stamp(folder, manifest)
        if stream.read() != stamp:
            if faults := faults_in(folder, manifest):
                raise RackwrightError(damage_text(folder, faults))
            stream.truncate(0)
            stream.write(stamp)
    return manifest


def _stamp(folder: Path, manifest: Manifest) -> str:
    stamp = hashlib.sha256(bytes(folder))
    for name in (CHECKSUMS, *manifest.files):
        try:
            status = (folder / name).stat()
        except OSError:
            continue
        stamp.update(repr((name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return stamp.hexdigest()
