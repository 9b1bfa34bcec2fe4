"""The agent's files: its configuration, its share, its loan, its cards' numbers and their locked clocks."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from qual.errors import InputError
from rackwright.files import write_atomically
from rackwright.power.agent import lock
from rackwright.power.messages import Message, Share, first_complaint

SERVICE_DIR = Path("/var/lib/rackwright")
# For an agent whose settings are damaged. A model's slot is its lowest GPU.
DEFAULT_WORKLOAD_UNITS = tuple(f"rackwright-model@{slot}.service" for slot in range(16))
# No pattern, and nothing that systemctl could take for an option.
_UNIT_NAME = re.compile(
    r"[A-Za-z0-9_][A-Za-z0-9:_.@\\-]{0,240}\.(service|socket|timer|path|target|slice|scope)"
)


def _check_unit_name(name: str) -> str:
    if not _UNIT_NAME.fullmatch(name):
        raise ValueError("it is not a unit's full name, such as trainer.service")
    if name == "rackwright-agent.service":
        raise ValueError("the agent cannot stop itself")
    return name


UnitName = Annotated[str, AfterValidator(_check_unit_name)]


class Address(Message):
    host: str = Field(pattern=r"^[A-Za-z0-9_.:%-]+$", max_length=253)
    port: int = Field(gt=0, lt=2**16, strict=False)


class HealthSettings(Message):
    host_root: Path  # above sys/, proc/ and dev/
    service_dir: Path = SERVICE_DIR
    metrics_port: int = Field(default=9401, gt=0, lt=2**16)
    driver: str = ""  # the inventory's
    link: tuple[int, int] | None = None  # the profile's PCIe generation and width


class Config(Message):
    format: Literal[1]
    node: str = Field(min_length=1)
    controller: Address
    workload_units: tuple[UnitName, ...] = DEFAULT_WORKLOAD_UNITS
    health: HealthSettings | None = None  # without it, the agent only holds the limits


class Binding(Message):
    format: Literal[1] = 1
    bus_ids: tuple[str, ...]
    uuids: tuple[str, ...] = ()  # last seen under each number. They outlast bus IDs that have moved


class Loan(Message):
    """The most that each GPU number may hold, whatever its share. None for one that lends nothing."""

    format: Literal[1] = 1
    kept_watts: tuple[int | None, ...]


UNREADABLE_LOAN = Loan(kept_watts=(1,))


class LockedClocks(Message):
    format: Literal[1] = 1
    ceilings_mhz: dict[str, int]  # by bus ID


def read_config(config_dir: Path) -> Config:
    path = config_dir / "agent.json"
    try:
        return Config.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except (FileNotFoundError, ValidationError) as error:
        cause = first_complaint(error) if isinstance(error, ValidationError) else "it is missing"
        raise InputError(f"{path}: {cause}. Run site.yml, which writes it.") from None


def read_health_settings(config_dir: Path) -> HealthSettings | None:
    """The limits do not wait for a damaged agent.json, of which the link warns."""
    with suppress(InputError, OSError):
        return read_config(config_dir).health
    return None


class Store:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir
        self._share_path = state_dir / "share.json"
        self._binding_path = state_dir / "binding.json"
        self._loan_path = state_dir / "loan.json"
        self._clocks_path = state_dir / "clocks.json"
        self._lock_path = state_dir / "lock"

    def locked(self) -> AbstractContextManager[None]:
        return lock.held(self._lock_path)

    def share(self) -> Share | None:
        """None if it is missing or unreadable."""
        try:
            return Share.model_validate_json(self._share_path.read_bytes())
        except (OSError, ValidationError):
            return None

    def save_share(self, share: Share) -> None:
        write_atomically(self._share_path, share.model_dump_json() + "\n")

    def loan(self) -> Loan | None:
        """One that cannot be read may have been of any size, so it keeps nothing."""
        try:
            return Loan.model_validate_json(self._loan_path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValidationError):
            return UNREADABLE_LOAN

    def save_loan(self, loan: Loan | None) -> None:
        if loan:
            write_atomically(self._loan_path, loan.model_dump_json() + "\n")
        else:
            # Not synced: a loan that comes back after a power cut only runs out again.
            self._loan_path.unlink(missing_ok=True)

    def binding(self) -> list[str]:
        return list(self._binding().bus_ids)

    def bound_uuids(self) -> list[str]:
        return list(self._binding().uuids)

    def _binding(self) -> Binding:
        try:
            return Binding.model_validate_json(self._binding_path.read_bytes())
        except (OSError, ValidationError):
            return Binding(bus_ids=())

    def save_binding(self, bus_ids: Sequence[str], uuids: Sequence[str] = ()) -> None:
        binding = Binding(bus_ids=tuple(bus_ids), uuids=tuple(uuids))
        write_atomically(self._binding_path, binding.model_dump_json() + "\n")

    def locked_clocks(self) -> dict[str, int]:
        try:
            return LockedClocks.model_validate_json(self._clocks_path.read_bytes()).ceilings_mhz
        except (OSError, ValidationError):
            return {}

    def save_locked_clocks(self, ceilings_mhz: dict[str, int]) -> None:
        write_atomically(self._clocks_path, LockedClocks(ceilings_mhz=ceilings_mhz).model_dump_json() + "\n")


def cannot_store(store: Store, what: str, error: OSError) -> str:
    return f"{store.folder}: cannot store the {what} ({error.strerror}). Check the disk."
