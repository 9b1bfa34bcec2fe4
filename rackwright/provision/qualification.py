"""Whether a node has to be qualified, why, and with what command."""

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from qual.errors import InputError
from qual.options import MAX_WAIT_SECONDS
from qual.settings import EFFORTS, POWER_WAIT_SECONDS, Level
from rackwright.provision.state import NodeState

MAX_SOAK_HOURS = 7 * 24
# Beside the loads: a standard run, its deadlines, and waiting for a turn at the server.
_SPARE_SECONDS = 3600
# Of a turn at full power: the start of CUDA, the copies, the sweep and the memory test.
_BESIDE_THE_BURNS_SECONDS = 300
# Ten idle reference nodes need two turns in all. A longer wait is more likely for room that never comes.
_MOST_TURNS_AHEAD = 2


class Subject(BaseModel):
    """A pass holds for as long as all of this stays the same."""

    driver: str | None
    hardware: str | None  # None in check mode, on a node that cannot tell yet
    gpus: dict[str, str]  # UUID by bus ID
    profile: dict[str, Any]
    disabled_gpus: list[int] = []


class Pass(BaseModel):
    """What a node remembers in passed.json."""

    format: Literal[1] = 1
    subject: Subject
    verdict: Literal["pass", "warn"]
    report_sha256: str


@dataclass(frozen=True)
class QualificationPlan:
    subject: dict[str, Any]
    reason: str  # completes "It is qualified because ..."; empty while its pass holds
    again: bool  # it had passed
    verdict: str | None  # of a pass that holds
    report_sha256: str | None  # of the report that is on the node now
    fatal_event_id: str | None  # of the event that a pass of this test clears
    bus_ids: list[str]  # by GPU number; empty unless the agent has bound them all


def plan_qualification(
    node: NodeState,
    identity: Mapping[str, str | None],
    profile: Mapping[str, Any],
    requested: bool,
    disabled_gpus: Sequence[int] = (),
) -> QualificationPlan:
    """`identity` is what `rackwright.provision.identify` printed on the node, or empty."""
    subject = Subject(
        driver=node.loaded_driver,
        hardware=identity.get("hardware"),
        gpus={gpu.bus_id: gpu.uuid for gpu in node.gpus},
        profile=_stated({**profile, "driver": None}),  # the inventory's driver takes its place
        disabled_gpus=sorted(set(disabled_gpus)),
    )
    bus_ids = node.bus_ids_by_number(profile["gpu_count"], disabled_gpus)
    passed = None
    with contextlib.suppress(ValidationError):
        passed = Pass.model_validate(node.qualified_as)
    if passed is None:
        reasons = [
            "its pass is from another version of Rackwright" if node.qualified_as else "it has no pass"
        ]
    else:
        reasons = list(_changes(passed.subject, subject, {bus_ids[number] for number in disabled_gpus}))
        if identity and identity["report_sha256"] != passed.report_sha256:
            reasons.append("the report that it passed with is no longer on it")
        if requested:
            reasons.append("qualify_again is set")
    if node.fatal_event:
        reasons.insert(0, node.fatal_event.reason)
    return QualificationPlan(
        subject=subject.model_dump(),
        reason=", and ".join(reasons),
        again=bool(reasons and node.qualified_as),
        verdict=passed.verdict if passed and not reasons else None,
        report_sha256=identity.get("report_sha256"),
        fatal_event_id=node.fatal_event.id if node.fatal_event else None,
        bus_ids=node.bound_bus_ids if len(node.bound_bus_ids) == len(bus_ids) else [],
    )


def _stated(profile: Mapping[str, Any]) -> dict[str, Any]:
    """Without what is left out, so that a release with a new optional field burns no fleet."""
    return {
        key: _stated(value) if isinstance(value, Mapping) else value
        for key, value in profile.items()
        if value is not None and value != []
    }


def _changes(before: Subject, now: Subject, disabled_bus_ids: Collection[str | None]) -> Iterator[str]:
    if before.driver != now.driver:
        yield f"its driver changed from {before.driver} to {now.driver or 'none'}"
    if before.disabled_gpus != now.disabled_gpus:
        yield f"node_disabled_gpus changed from {before.disabled_gpus} to {now.disabled_gpus}"
    for bus_id in _differing(before.gpus, now.gpus):
        if bus_id in disabled_bus_ids and bus_id not in now.gpus:
            continue  # it may die, or be taken out, without a new burn of the others
        what = "gone" if bus_id not in now.gpus else "another card" if bus_id in before.gpus else "new"
        yield f"the GPU at {bus_id} is {what}"
    if now.hardware and before.hardware != now.hardware:
        yield "its CPU, memory, disks or network cards changed"
    if fields := _differing(before.profile, now.profile):
        yield f"its profile changed in {', '.join(fields)}"


def _differing(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*before, *now} if before.get(key) != now.get(key))


def soak_seconds(hours: object) -> int:
    with contextlib.suppress(ValueError):
        if 0 < float(str(hours)) <= MAX_SOAK_HOURS:
            return math.ceil(float(str(hours)) * 3600)
    raise InputError(f"qualify_soak_hours is {hours!r}. Give a number above 0, and up to {MAX_SOAK_HOURS}.")


def power_wait_seconds(
    setting: object, others: int, level: str, soak_seconds: int, environment: Mapping[str, object]
) -> int:
    """How long a node waits for full power, when this many others of its group are tested with it."""
    if setting == "auto":
        burns_seconds = soak_seconds or math.ceil(EFFORTS[Level(level)].load_seconds)
        turn_seconds = burns_seconds + _seconds_set_in(environment) + _BESIDE_THE_BURNS_SECONDS
        return POWER_WAIT_SECONDS + min(others, _MOST_TURNS_AHEAD) * turn_seconds
    with contextlib.suppress(ValueError):
        if 0 <= float(str(setting)) <= MAX_WAIT_SECONDS:
            return math.ceil(float(str(setting)))
    raise InputError(f"qualify_power_wait_seconds is {setting!r}. Give `auto`, or seconds from 0 to a year.")


def server_seconds(runs: list[tuple[int, Mapping[str, object]]], forks: int) -> int:
    """How long the network test's server may live. Each run is its soak and wait, and its environment."""
    longest_seconds = max(soak + _seconds_set_in(environment) for soak, environment in runs)
    return math.ceil(len(runs) / forks) * (longest_seconds + _SPARE_SECONDS)


def _seconds_set_in(environment: Mapping[str, object]) -> int:
    total_seconds = 0
    for name, value in environment.items():
        with contextlib.suppress(ValueError, OverflowError):  # qual says what is wrong with it
            total_seconds += max(0, math.ceil(float(str(value)))) if name.endswith("_SECONDS") else 0
    return total_seconds
