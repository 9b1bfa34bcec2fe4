"""The agent's files: its configuration, its share, its loan, and which card has which number."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from rackwright.errors import InputError
from rackwright.power.files import write_atomically
from rackwright.power.messages import Message, Share, first_complaint


class Address(Message):
    host: str = Field(pattern=r"^[A-Za-z0-9_.:%-]+$", max_length=253)
    port: int = Field(gt=0, lt=2**16, strict=False)


class Config(Message):
    format: Literal[1]
    node: str = Field(min_length=1)
    controller: Address


class Binding(Message):
    format: Literal[1] = 1
    bus_ids: tuple[str, ...]


class Loan(Message):
    """The most that each GPU number may hold, whatever its share. None for one that lends nothing."""

    format: Literal[1] = 1
    kept_watts: tuple[int | None, ...]


def read_config(config_dir: Path) -> Config:
    path = config_dir / "agent.json"
    try:
        return Config.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except (FileNotFoundError, ValidationError) as error:
        cause = first_complaint(error) if isinstance(error, ValidationError) else "it is missing"
        raise InputError(f"{path}: {cause}. Run site.yml, which writes it.") from None


class Store:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir
        self._share_path = state_dir / "share.json"
        self._binding_path = state_dir / "binding.json"
        self._loan_path = state_dir / "loan.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps the daemon and a command from setting cards from different shares."""
        with ExitStack() as stack:
            # On a disk that takes no writes the share cannot change, and must still be applied.
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                lock = stack.enter_context(open(self.folder / "lock", "a", opener=_private))
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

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
            return Loan(kept_watts=(1,))

    def save_loan(self, loan: Loan | None) -> None:
        if loan:
            write_atomically(self._loan_path, loan.model_dump_json() + "\n")
        else:
            # Not synced: a loan that comes back after a power cut only runs out again.
            self._loan_path.unlink(missing_ok=True)

    def binding(self) -> list[str]:
        try:
            return list(Binding.model_validate_json(self._binding_path.read_bytes()).bus_ids)
        except (OSError, ValidationError):
            return []

    def save_binding(self, bus_ids: Sequence[str]) -> None:
        write_atomically(self._binding_path, Binding(bus_ids=tuple(bus_ids)).model_dump_json() + "\n")


def _private(path: str, flags: int) -> int:
    # Anyone who can open the lock can hold it, and so stall the agent.
    return os.open(path, flags, 0o600)
