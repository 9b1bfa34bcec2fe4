"""Ubuntu's ISO: fetched once, and verified at every use."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import requests

from qual.errors import InputError, UnavailableError
from rackwright.cache import cache_folder

_CHUNK_BYTES = 1024 * 1024
_TIMEOUT_SECONDS = 60


def needs_download(source: str, sha256: str) -> bool:
    return "://" in source and not _cached(sha256).exists()


def verified_iso(source: str, sha256: str, say: Callable[[str], None]) -> Path:
    if "://" not in source:
        return _verified(Path(source).expanduser().absolute(), source, sha256)
    path = _cached(sha256)
    if path.exists():
        return _verified(path, f"the earlier download {path}", sha256)
    say(f"Downloading {source} to {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".part")
    try:
        _download(source, partial)
        return _verified(partial, source, sha256).replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _cached(sha256: str) -> Path:
    return cache_folder() / f"iso/{sha256}.iso"


def _download(url: str, path: Path) -> None:
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
            response.raise_for_status()
            file.writelines(response.iter_content(_CHUNK_BYTES))
    except requests.RequestException as error:
        raise UnavailableError(
            f"install_os_iso: the download failed ({error}). Name a mirror or a local copy. "
            "Ubuntu moves earlier point releases to old-releases.ubuntu.com."
        ) from None


def _verified(path: Path, source: str, sha256: str) -> Path:
    if not path.is_file():
        raise InputError(f"install_os_iso: {source} is not a file. Name Ubuntu Server's ISO, or its URL.")
    if _sha256_of(path) != sha256:
        raise InputError(
            f"install_os_iso: {source} does not have the checksum {sha256}. Delete it, and fetch it again. "
            "If it is another release, set install_os_iso_sha256 from Ubuntu's signed SHA256SUMS."
        )
    return path


def _sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
