"""Read a schedule file, and name all its mistakes at once."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from qual.errors import InputError
from qual.words import printable
from rackwright.schedule.file import schema
from rackwright.schedule.file.complaints import complaints, shown
from rackwright.schedule.file.contents import ScheduleFile, ServiceEntry
from rackwright.schedule.file.demand import DemandReader
from rackwright.schedule.file.tree import Mistake, Part, read_tree
from rackwright.schedule.forecast.settings import ForecastSettings
from rackwright.schedule.problem import Job, Needs, Node, Running
from rackwright.site.model import NODE_NAME_PATTERN

_MOST_SHOWN = 50
_NOUNS = {"services": "service", "jobs": "job", "running": "running job"}
_Model = TypeVar("_Model", bound=BaseModel)


def read_schedule(path: Path) -> ScheduleFile:
    root, mistakes = read_tree(path)
    if not isinstance(root.value, dict):
        cause = "it is empty" if root.value is None else f"it holds {shown(root.value)}"
        raise InputError(f"{path}:{root.line}: {cause}. Give the keys steps, nodes, services and jobs.")
    schedule = _Reader(path, root, mistakes).schedule()
    if schedule is None or mistakes:
        ordered = sorted(mistakes, key=lambda each: (str(each.path or ""), each.line))
        lines = [printable(f"{each.path or path}:{each.line}: {each.message}") for each in ordered]
        rest = [f"{path}: there are more mistakes. Correct these first."] if lines[_MOST_SHOWN:] else []
        raise InputError("\n".join(lines[:_MOST_SHOWN] + rest))
    return schedule


class _Reader:
    def __init__(self, path: Path, root: Part, mistakes: list[Mistake]) -> None:
        self._path, self._root, self._mistakes = path, root, mistakes
        self._first_uses: dict[str, tuple[str, int]] = {}
        steps = None  # curves are measured against it even if other keys are wrong
        with suppress(ValidationError):
            steps = TypeAdapter(schema.Steps).validate_python(root.value.get("steps"))
        self._demands = DemandReader(path.parent, steps, mistakes)

    def schedule(self) -> ScheduleFile | None:
        keys = self._checked(schema.FileKeys, self._root, "")
        nodes = tuple(self._nodes())
        services, jobs, running = tuple(self._services()), tuple(self._jobs()), tuple(self._running())
        if keys is None:
            return None
        return ScheduleFile(
            path=self._path,
            steps=keys.steps,
            step_minutes=keys.step_minutes,
            nodes=nodes,
            services=services,
            jobs=jobs,
            running=running,
            patience_steps=keys.patience,
            starts_at=keys.starts_at,
            lines={name: line for name, (_, line) in self._first_uses.items()},
        )

    def _nodes(self) -> Iterator[Node]:
        for name, part in self._parts("nodes", dict):
            if not re.fullmatch(NODE_NAME_PATTERN, str(name)):
                cure = "Use only letters, digits and _ . : - in its name."
                self._mistakes.append(Mistake(part.line, f"node {shown(name)}: it is no host's name. {cure}"))
            elif keys := self._checked(schema.NodeKeys, part, f"node {name}: "):
                yield Node(str(name), tuple(range(keys.gpus)), keys.gpu and keys.gpu.lower(), keys.memory_gib)

    def _services(self) -> Iterator[ServiceEntry]:
        for part, subject in self._entries("services"):
            keys = self._checked(schema.ServiceKeys, part, subject)
            demand = self._demand(part, subject)
            if keys and demand:
                yield ServiceEntry(
                    name=keys.name,
                    priority=keys.priority,
                    gpus_per_replica=keys.gpus_per_replica,
                    demand=demand,
                    max_change=keys.max_change,
                    warm_up_steps=keys.warm_up_steps,
                    needs=_needs(keys),
                )

    def _demand(self, service: Part, subject: str) -> tuple[int, ...] | ForecastSettings | None:
        demand, settings = service.parts.get("demand"), service.parts.get("forecast")
        if demand is None or demand.value is None:
            return None
        if isinstance(demand.value, str) and demand.value.strip().lower() == "forecast":
            given = settings if settings and isinstance(settings.value, dict) else Part({}, demand.line)
            return self._checked(ForecastSettings, given, f"{subject}forecast: ")
        if settings:
            cure = "Write `demand: forecast`, or remove `forecast`."
            self._mistakes.append(Mistake(settings.line, f"{subject}its demand is not forecast. {cure}"))
        return self._demands.curve(demand, _name_of(service), subject)

    def _jobs(self) -> Iterator[Job]:
        for part, subject in self._entries("jobs"):
            if keys := self._checked(schema.JobKeys, part, subject):
                yield Job(**keys.model_dump(exclude={"gpu", "memory_gib"}), needs=_needs(keys))

    def _running(self) -> Iterator[Running]:
        holders: dict[tuple[str, int], str] = {}
        for part, subject in self._entries("running"):
            if keys := self._checked(schema.RunningKeys, part, subject):
                for node, number in keys.gpus:
                    if holder := holders.get((node, number)):
                        cause = f"{subject}{node}:{number} is already held by {holder}"
                        self._mistakes.append(Mistake(part.line_of("gpus"), f"{cause}. List each GPU once."))
                    holders[node, number] = keys.name
                yield Running(keys.name, tuple(sorted(keys.gpus)), keys.steps_left, keys.priority)

    def _entries(self, section: str) -> Iterator[tuple[Part, str]]:
        noun = _NOUNS[section]
        for at, (_, part) in enumerate(self._parts(section, list), 1):
            name, line = _name_of(part), part.line_of("name")
            subject = f"{noun} {name[:60] or f'number {at}'}: "
            if name in self._first_uses:
                cause = "the name is used twice: the {} on line {} has it too".format(*self._first_uses[name])
                self._mistakes.append(Mistake(line, f"{subject}{cause}. Rename one."))
            elif name:
                self._first_uses[name] = noun, line
            yield part, subject

    def _parts(self, section: str, shape: type) -> Iterator[tuple[str | int, Part]]:
        if isinstance(self._root.value.get(section), shape):
            for entry in self._root.parts[section].parts.items():
                if len(self._mistakes) > _MOST_SHOWN:
                    return
                yield entry

    def _checked(self, model: type[_Model], part: Part, subject: str) -> _Model | None:
        try:
            return model.model_validate(part.value)
        except ValidationError as error:
            self._mistakes += complaints(error, part, subject, model.model_fields)
            return None


def _name_of(entry: Part) -> str:
    name = entry.parts.get("name")
    return name.value.strip() if name and isinstance(name.value, str) else ""


def _needs(keys: schema.WorkKeys) -> Needs:
    return Needs(frozenset(each.lower() for each in keys.gpu) if keys.gpu else None, keys.memory_gib)
