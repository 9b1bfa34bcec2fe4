"""The firmware's description of the board. Offsets are those of DMTF's SMBIOS specification, DSP0134."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from qual.hardware.system_files import as_text, entries, read_bytes, read_line
from qual.measurements.host import Board, Dimm

_PROCESSOR, _SLOT, _MEMORY_DEVICE, _END = 4, 9, 17, 127
_HEADER_BYTES = 4
_FIRMWARE_CHIPS = range(0x08, 0x0D)  # memory types from ROM to EPROM, which some boards list beside DIMMs
_SLOT_IS_EMPTY = 3
_PLACEHOLDERS = {
    "default string",
    "n/a",
    "none",
    "not specified",
    "system manufacturer",
    "system product name",
    "system serial number",
    "to be filled by o.e.m.",
    "unknown",
}


def _filled_in(text: str | None) -> str | None:
    return None if text is None or text.lower() in _PLACEHOLDERS else text


@dataclass(frozen=True)
class Structure:
    fields: bytes
    strings: list[bytes]

    @property
    def type(self) -> int:
        return self.fields[0]

    def number(self, offset: int, size: int = 1) -> int | None:
        """None for a field that came after this firmware's version of the specification."""
        raw = self.fields[offset : offset + size]
        return int.from_bytes(raw, "little") if len(raw) == size else None

    def text(self, offset: int) -> str | None:
        place = self.number(offset) or 0
        return _filled_in(as_text(self.strings[place - 1])) if 1 <= place <= len(self.strings) else None


def _parse(table: bytes) -> Iterator[Structure]:
    start = 0
    while start + _HEADER_BYTES <= len(table) and table[start] != _END:
        strings_start = start + table[start + 1]
        end = table.find(b"\0\0", strings_start)
        if table[start + 1] < _HEADER_BYTES or end < 0:
            return
        yield Structure(table[start:strings_start], table[strings_start:end].split(b"\0"))
        start = end + 2


def read_structures(root: Path) -> list[Structure]:
    """Empty without root, and in most containers. `entries` needs a kernel module, and `tables` does not."""
    dmi = root / "sys/firmware/dmi"
    if table := read_bytes(dmi / "tables/DMI"):
        return list(_parse(table))
    raw = [read_bytes(entry / "raw") or b"" for entry in entries(dmi / "entries") or []]
    return [structure for each in raw for structure in _parse(each)]


def _size_mib(device: Structure) -> int | None:
    size = device.number(0x0C, 2)
    if size is None or size == 0xFFFF:
        return None
    if size == 0x7FFF:  # 32 GiB and more
        return device.number(0x1C, 4)
    return (size & 0x7FFF) >> 10 if size & 0x8000 else size


def dimms(structures: list[Structure]) -> list[Dimm] | None:
    """A running machine has memory, so none listed means that the firmware does not tell."""
    found = [
        Dimm(
            # Many boards call every socket "DIMM 0" or "DIMM 1", and put the channel in the bank's name.
            locator=" ".join(filter(None, [each.text(0x11), each.text(0x10)])) or None,
            size_mib=_size_mib(each),
            part_number=each.text(0x1A),
            serial=each.text(0x18),
        )
        for each in structures
        if each.type == _MEMORY_DEVICE and each.number(0x0C, 2) and each.number(0x12) not in _FIRMWARE_CHIPS
    ]
    return found or None


def processor_name(structures: list[Structure]) -> str | None:
    return next(filter(None, (each.text(0x10) for each in structures if each.type == _PROCESSOR)), None)


def _slot_addresses(slot: Structure) -> Iterator[str]:
    """Its own, then one for each further part of a bifurcated slot."""
    for offset in (0x0D, *(0x13 + 5 * peer for peer in range(slot.number(0x12) or 0))):
        segment, bus, function = slot.number(offset, 2), slot.number(offset + 2), slot.number(offset + 3)
        if segment is not None and bus is not None and function is not None:
            yield f"{segment:04x}:{bus:02x}:{function >> 3:02x}.{function & 7}"


def slot_names(structures: list[Structure]) -> dict[str, str]:
    """By bus ID. An address that several slots claim is left out: a wrong name gets the wrong card pulled."""
    claims: dict[str, dict[str, bool]] = defaultdict(dict)
    for slot in structures:
        if slot.type == _SLOT and (name := slot.text(0x04)):
            for address in _slot_addresses(slot):
                claims[address][name] = slot.number(0x07) != _SLOT_IS_EMPTY
    names = {}
    for address, slots in claims.items():
        likely = [name for name, in_use in slots.items() if in_use] or list(slots)
        if len(likely) == 1:
            names[address] = likely[0]
    return names


def read_board(root: Path) -> Board:
    def field(name: str) -> str | None:
        return _filled_in(read_line(root / "sys/class/dmi/id" / name))

    return Board(
        vendor=field("board_vendor"),
        name=field("board_name"),
        serial=field("board_serial"),
        system_vendor=field("sys_vendor"),
        system_name=field("product_name"),
        system_serial=field("product_serial"),
        bios_version=field("bios_version"),
        bios_date=field("bios_date"),
    )
