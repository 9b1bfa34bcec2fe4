"""Under a power agent: at which limits the cards really ran. None of it is a card's fault."""

from collections.abc import Callable, Iterator

from qual import plan
from qual.measurements import GpuMeasurements, Measurements
from qual.report import Finding, Verdict, finding, names
from qual.verdicts import readings
from qual.verdicts.readings import Span

_MAKE_ROOM = (
    "Floors are scaled to that limit. For a burn at full power, run again when the group has watts to spare, "
    "or with a longer --power-wait. It takes a controller, and a group that is not in mode observe."
)
_SEE_WHY = "Each rate is judged at its own limit. `rackwright power why NODE` says what happened."


def _grouped(seen: Measurements, text: Callable[[GpuMeasurements], str | None]) -> Iterator[str]:
    """One sentence for the cards of which the same is said."""
    cards: dict[str, list[GpuMeasurements]] = {}
    for gpu in seen.gpus:
        if "burn" in gpu.loads and (said := text(gpu)):
            cards.setdefault(said, []).append(gpu)
    return (f"{names(gpus)} {said}" for said, gpus in cards.items())


def _burnt_below_full_power(gpu: GpuMeasurements, seen: Measurements) -> str | None:
    burnt = readings.limits_in(gpu, "burn", "cpu_burn")
    full_watts = plan.full_limit_watts(seen.settings, gpu) or gpu.limit_wanted_watts
    if not (burnt and full_watts) or burnt.lowest_watts >= full_watts - plan.LIMIT_TOLERANCE_WATTS:
        return None
    at_share = burnt.is_steady and burnt.lowest_watts == (gpu.share_watts or gpu.limit_wanted_watts)
    return f"burnt at {'the safe share of ' if at_share else ''}{burnt}, not at {full_watts:g} W"


def _lowered(gpu: GpuMeasurements) -> str | None:
    start_watts = gpu.limit_watts or 0
    # Not a point's own lower limit, which the sweep asked for.
    swept = [point.limit_watts for point in gpu.sweep if (point.limit_watts or 0) < point.asked_watts]
    held = Span.of([start_watts, *(sample.limit_watts for sample in gpu.samples), *swept])
    if held and held.lowest_watts < start_watts - plan.LIMIT_TOLERANCE_WATTS:
        burnt = readings.limits_in(gpu, "burn", "cpu_burn")
        return f"went from {start_watts:g} W down to {held.lowest_watts:g} W, and burnt at {burnt or held}"
    return None


def judge(seen: Measurements) -> Iterator[Finding]:
    if (request := seen.power_request) is None:
        return
    if request.granted:
        for said in _grouped(seen, _lowered):
            message = f"the power agent took watts back during the run: {said}"
            yield finding(Verdict.WARN, "full_power", None, message, _SEE_WHY)
        return
    cause = request.obstacle or f"the watts did not come within {request.waited_seconds:.0f} s"
    for said in _grouped(seen, lambda gpu: _burnt_below_full_power(gpu, seen)):
        yield finding(Verdict.WARN, "full_power", None, f"{said}, as {cause}", _MAKE_ROOM)


def notes(seen: Measurements) -> Iterator[str]:
    request, settings = seen.power_request, seen.settings

    def borrowed(gpu: GpuMeasurements) -> str | None:
        share_watts, wanted_watts = gpu.share_watts, gpu.limit_wanted_watts
        if request and share_watts and wanted_watts and wanted_watts > share_watts:
            return (
                f"borrowed watts to run at {wanted_watts:g} W, above the safe share of {share_watts:g} W, "
                f"after a wait of {request.waited_seconds:.0f} s."
            )
        return None

    def as_it_was(gpu: GpuMeasurements) -> str | None:
        said = _burnt_below_full_power(gpu, seen)
        return said and f"{said}. Floors are scaled to that limit."

    if request:
        yield from _grouped(seen, borrowed)
    elif settings.profile and (settings.expected_limits_watts or seen.agent_installed):
        yield from _grouped(seen, as_it_was)
    if any(point.limit_moved for gpu in seen.gpus for point in gpu.sweep):
        yield "The power agent moved a limit during a point of the sweep, which therefore has no rate."
