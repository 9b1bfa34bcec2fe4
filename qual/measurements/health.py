"""What the kernel and the cards' own counters say about errors."""

from typing import Literal

from qual.record import Record

AerSeverity = Literal["correctable", "nonfatal", "fatal"]
AER_SEVERITIES: tuple[AerSeverity, ...] = ("correctable", "nonfatal", "fatal")

OFF_THE_BUS_XID = 79
# The `detail` of a lost GPU that is not logged as fallen off the bus, and of an NVSwitch's error.
START_FAILED, INACCESSIBLE, FATAL_SXID = "start failed", "inaccessible", "fatal SXid"


class KernelEvent(Record):
    """One occurrence in the kernel log, or `count` like ones, of which the first is shown."""

    kind: Literal["xid", "aer", "lost"]
    bus_id: str | None
    uuid: str | None = None  # as the driver last named that address, in the same boot
    code: int | None = None  # of an Xid or SXid
    severity: AerSeverity | None = None
    errors: list[str] = []  # the AER status bits, named as in sysfs
    pid: int | None = None
    caused_by: int | None = None  # the earlier Xid that the line names
    detail: str | None = None  # the recovery that Xid 154 asks for, NVLink's `Nonfatal`, or one of the above
    line: int | None = None  # in a saved log
    text: str = ""
    count: int = 1
    own_process: bool = False  # `pid` is a worker of this run
    after_kill: bool = False  # read after the run had ended that worker, or all of them

    @property
    def off_the_bus(self) -> bool:
        return (self.kind == "lost" and self.detail != START_FAILED) or self.code == OFF_THE_BUS_XID


class KernelLog(Record):
    source: str | None = None  # None: nothing could be read
    trouble: str | None = None  # why it could not be read, or not to the end
    overruns: int = 0  # how often the kernel overwrote records before they were read
    starts_at_boot: bool = True  # False: the oldest records were gone before the run began
    before: list[KernelEvent] = []
    during: list[KernelEvent] = []


class AerCount(Record):
    """One report can have several bits set, so the total need not be their sum."""

    total: int
    by_error: dict[str, int] = {}  # those above zero


class AerCounters(Record):
    """A device's AER counts since boot. A severity that sysfs does not give is left out."""

    bus_id: str
    counts: dict[AerSeverity, AerCount] = {}
    silenced_by: str | None = None  # why the counts may stand still whatever happens


class EccErrors(Record):
    corrected: int | None = None
    uncorrected: int | None = None


class SparedMemory(Record):
    """Memory taken out of use over the card's life, by cause: rows since Ampere, pages before."""

    correctable: int
    uncorrectable: int
    pending: bool | None = None  # some of it stays in use until the next reset
    failed: bool = False


class CardCounters(Record):
    pcie_replays: int | None = None
    ecc_enabled: bool | None = None
    ecc_volatile: EccErrors = EccErrors()  # since the driver was loaded
    ecc_lifetime: EccErrors = EccErrors()
    remapped_rows: SparedMemory | None = None
    retired_pages: SparedMemory | None = None
