"""Read sysfs and procfs, where any file may be absent, forbidden or refuse to be read."""

import os
from pathlib import Path


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def as_text(raw: bytes) -> str | None:
    """Firmware pads its strings with spaces and NULs, and sometimes fills them with noise."""
    text = "".join(each if each.isprintable() else " " for each in raw.decode(errors="replace"))
    return " ".join(text.split()) or None


def read_line(path: Path) -> str | None:
    return as_text(read_bytes(path) or b"")


def read_lines(path: Path) -> list[str]:
    return os.fsdecode(read_bytes(path) or b"").split("\n")


def read_number(path: Path, base: int = 10) -> int | None:
    try:
        return int(read_line(path) or "", base)
    except ValueError:
        return None


def entries(folder: Path) -> list[Path] | None:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return None


def exists(path: Path) -> bool:
    return os.path.lexists(path)


def ancestry(device: Path, root: Path) -> tuple[str, ...]:
    """The names on the way from the top of sysfs down to a device."""
    path, top = Path(os.path.realpath(device)), os.path.realpath(root / "sys")
    return path.relative_to(top).parts if path.is_relative_to(top) else (path.name,)


def on_usb(device: Path, root: Path) -> bool:
    return any(name.startswith("usb") for name in ancestry(device, root)[:-1])


def pci_id(device: Path) -> str | None:
    vendor, product = read_number(device / "vendor", 16), read_number(device / "device", 16)
    return None if vendor is None or product is None else f"{vendor:04x}:{product:04x}"
