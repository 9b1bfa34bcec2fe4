"""A service's demand curve, from a list or a CSV file."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from qual.errors import InputError
from qual.words import counted
from rackwright.schedule.file.complaints import shown
from rackwright.schedule.file.demand_sheet import DemandSheet
from rackwright.schedule.file.schema import MAX_COUNT, MAX_STEPS, Count
from rackwright.schedule.file.tree import Mistake, Part

_CURVE = TypeAdapter(tuple[Count, ...])
_MOST_SHOWN = 5


@dataclass(frozen=True)
class DemandReader:
    folder: Path  # of the schedule file
    steps: int | None
    mistakes: list[Mistake]
    _sheets: dict[Path, DemandSheet] = field(default_factory=dict)  # services often share one

    def curve(self, demand: Part, service: str, subject: str) -> tuple[int, ...] | None:
        sheet = None
        if isinstance(demand.value, list):
            cells = [(each.line, each.value) for each in demand.parts.values()]
        elif _names_a_sheet(demand.value):
            sheet = self.folder / demand.value
            try:
                if sheet not in self._sheets:
                    self._sheets[sheet] = DemandSheet(sheet)
                cells = self._sheets[sheet].column(service)
            except InputError as error:
                self.mistakes.append(Mistake(demand.line, f"{subject}{error}"))
                return None
        else:
            cure = "Give a list of the GPUs wanted in each step, a file that ends in .csv, or `forecast`."
            self.mistakes.append(Mistake(demand.line, f"{subject}demand is {shown(demand.value)}. {cure}"))
            return None
        if self.steps not in (None, len(cells)):
            count = counted(len(cells), "value") + (f" in {sheet}" if sheet else "")
            cause = f"{subject}its demand curve has {count}, but steps is {self.steps}"
            self.mistakes.append(Mistake(demand.line, f"{cause}. Give one for each step."))
        try:
            return _CURVE.validate_python([value for _, value in cells[:MAX_STEPS]])
        except ValidationError as error:
            for step in (int(fault["loc"][0]) for fault in error.errors()[:_MOST_SHOWN]):
                line, value = cells[step]
                cure = f"Give a whole number of GPUs, from 0 to {MAX_COUNT:,}."
                cause = f"{subject}demand in step {step} is {shown(value)}"
                self.mistakes.append(Mistake(line, f"{cause}. {cure}", sheet))
            return None


def _names_a_sheet(value: object) -> bool:
    return isinstance(value, str) and value.isprintable() and value.lower().endswith((".csv", ".tsv", ".txt"))
