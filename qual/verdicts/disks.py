"""The scratch disk's data and rates, and what each disk says of its own health."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from qual.measurements import Measurements
from qual.measurements.host import DiskTest, Smart
from qual.profile import ScratchProfile
from qual.report import Finding, Verdict, finding
from qual.settings import FULL_DISK_MIB, RunSettings
from qual.words import counted

MIN_JUDGED_SECONDS = 1
WORN_PERCENT = 90

_SERVED_FROM_MEMORY = ("tmpfs", "ramfs", "zfs")  # these may take direct I/O, and still cache
_TOO_HOT = 0x02
_CRITICAL_WARNINGS = {
    0x01: "spare blocks are running out",
    _TOO_HOT: "temperature is out of range",
    0x04: "reliability is degraded",
    0x08: "it has turned read-only",
    0x10: "its power-loss protection has failed",
}
_REPLACE = "Copy its data off and replace it. Send this report with the return request."


class DiskRate(NamedTuple):
    title: str
    value: float
    unit: str
    floor: float | None


def _why_rates_do_not_count(test: DiskTest, settings: RunSettings) -> str | None:
    if settings.disk_mib < FULL_DISK_MIB:
        return f"the file was {settings.disk_mib:,} MiB, under the full {FULL_DISK_MIB:,}"
    if settings.io_seconds < MIN_JUDGED_SECONDS:
        return f"each was measured for under {MIN_JUDGED_SECONDS} s"
    if test.filesystem in _SERVED_FROM_MEMORY:
        return f"{test.filesystem} can answer from memory"
    return None


def rates_of(test: DiskTest, settings: RunSettings) -> list[DiskRate]:
    """What was measured, each with the floor that it is held to, if any."""
    floors = settings.profile.scratch if settings.profile else None
    if not floors or _why_rates_do_not_count(test, settings):
        floors = ScratchProfile()
    rates = []
    if write := test.write:
        rates.append(DiskRate("write", write.mb_per_second, "MB/s", floors.write_mb_per_second))
    if read := test.sequential_read:
        rates.append(DiskRate("sequential read", read.mb_per_second, "MB/s", floors.read_mb_per_second))
    if scattered := test.random_read:
        rates.append(DiskRate("random read", scattered.iops, "IOPS", floors.random_read_iops))
    return rates


def _judge_test(test: DiskTest, settings: RunSettings) -> Iterator[Finding]:
    place = f"the disk test in {test.folder}" if test.folder else "the disk test"
    if problem := test.problem:
        verdict = Verdict.FAIL if problem.kind == "error" else Verdict.INCOMPLETE
        yield finding(verdict, "disk", None, f"{place} stopped: {problem.cause}", problem.cure)
    elif not (test.write and test.sequential_read and test.random_read) or (
        test.verified_bytes != test.write.moved_bytes
    ):
        message = f"{place} did not read back all that it wrote"
        yield finding(Verdict.INCOMPLETE, "disk", None, message, "Run again.")
    slow = [
        f"a {rate.title} of {rate.value:,.0f} {rate.unit} (the profile's floor is {rate.floor:,.0f})"
        for rate in rates_of(test, settings)
        if rate.floor and rate.value < rate.floor
    ]
    if slow:
        action = (
            "Check that the folder is on the scratch disk and that nothing else is using it. Then check "
            "the disk's temperature and its PCIe link (lspci -vv), or correct `scratch` in the profile."
        )
        yield finding(Verdict.FAIL, "disk_rate", None, f"{place} gave {' and '.join(slow)}", action)


def _label(smart: Smart) -> str:
    identity = ", ".join(filter(None, [smart.model, smart.serial and f"serial {smart.serial}"]))
    return f"disk {smart.disk}" + (f" ({identity})" if identity else "")


def _damage(smart: Smart) -> list[str]:
    counts = {
        "media error": smart.media_errors,
        "reallocated sector": smart.reallocated_sectors,
        "unreadable sector": smart.pending_sectors,
    }
    return [
        *(counted(count, name) for name, count in counts.items() if count),
        *(f"{name} past its threshold" for name in smart.failing_attributes),
        *(["a failed self-test"] if smart.failed_self_test else []),
    ]


def _judge_smart(smart: Smart) -> Iterator[Finding]:
    def about_it(verdict: Verdict, message: str, action: str) -> Finding:
        return finding(verdict, "smart", None, f"{_label(smart)} {message}", action)

    damage = _damage(smart)
    if smart.passed is False or smart.critical_warning:
        warnings = [text for bit, text in _CRITICAL_WARNINGS.items() if bit & (smart.critical_warning or 0)]
        evidence = ", ".join(warnings + damage) or "it gives no reason"
        action = "Improve its cooling, and run again." if smart.critical_warning == _TOO_HOT else _REPLACE
        yield about_it(Verdict.FAIL, f"fails its own health check: {evidence}", action)
    elif damage:
        action = "If the disk is new, return it. Otherwise back it up, and replace it if a count grows."
        yield about_it(Verdict.WARN, f"has recorded {', '.join(damage)}", action)
    if (smart.life_used_percent or 0) >= WORN_PERCENT:
        message = f"has used {smart.life_used_percent}% of its rated writes"
        yield about_it(Verdict.WARN, message, "Plan its replacement.")
    if smart.cable_errors:
        message = f"has recorded CRC errors on its cable ({smart.cable_errors:,})"
        yield about_it(Verdict.WARN, message, "The count never resets. If it grows, replace the cable.")
    if smart.problem and smart.problem.kind == "hang":
        yield about_it(Verdict.WARN, f"is silent: {smart.problem.cause}", smart.problem.cure)


def judge(seen: Measurements) -> Iterator[Finding]:
    if seen.disk:
        yield from _judge_test(seen.disk, seen.settings)
    elif seen.settings.scratch and not (seen.unfinished_step or seen.problems):
        yield finding(Verdict.INCOMPLETE, "disk", None, "the disk test left no result", "Run again.")
    for smart in seen.smart:
        yield from _judge_smart(smart)


def notes(seen: Measurements) -> Iterator[str]:
    test = seen.disk
    if test and test.random_read and (reason := _why_rates_do_not_count(test, seen.settings)):
        yield f"The scratch disk's data was verified. Its rates are reported and not judged, as {reason}."


def _unread_smart(seen: Measurements) -> Iterator[str]:
    disks_by_reason = defaultdict(list)
    for smart in seen.smart:
        if smart.problem and smart.problem.kind != "hang":
            disks_by_reason[f"{smart.problem.cause}. {smart.problem.cure}"].append(smart.disk)
    for reason, disks in disks_by_reason.items():
        yield f"The health of {', '.join(disks)}: {reason}"
    if seen.host and not seen.smart and not seen.unfinished_step:
        yield "The disks' health: no NVMe or SATA disk was asked for it."


def not_judged(seen: Measurements) -> Iterator[str]:
    settings, test = seen.settings, seen.disk
    yield from _unread_smart(seen)
    if test and test.random_read and not _why_rates_do_not_count(test, settings):
        if not any(rate.floor for rate in rates_of(test, settings)):
            yield "The scratch disk's rates: no profile gives floors for them under `scratch`."
    elif not (test or settings.scratch or seen.unfinished_step or seen.problems):
        path = settings.profile.scratch.path if settings.profile and settings.profile.scratch else None
        reason = f"no disk was found mounted at the profile's {path}" if path else "no folder was named"
        yield f"The scratch disk: {reason}. Give --scratch DIR to test it."
