"""What a reader must know to weigh the verdict: how the run was made, and what it did not judge."""

from collections.abc import Callable, Iterator

from qual import plan
from qual.catalog import card_model, pci_ids_of
from qual.measurements import GpuMeasurements, Measurements
from qual.report import names
from qual.settings import FULL_BUFFER_MIB, FULL_GEMM_SIZE
from qual.verdicts import readings
from qual.verdicts.dead_cards import dead_gpus


def notes(seen: Measurements) -> Iterator[str]:
    settings = seen.settings
    if restored := [
        g
        for g in seen.gpus
        if g.loads and g.limit_after_watts and g.limit_after_watts == g.limit_before_watts
    ]:
        yield f"The power limit of {names(restored)} was set for the run, and is back where it was."
    if settings.gemm_size < FULL_GEMM_SIZE or settings.buffer_mib < FULL_BUFFER_MIB:
        yield (
            f"Reduced sizes: GEMM at {settings.gemm_size} and buffers of {settings.buffer_mib} MiB, "
            f"where a full run has {FULL_GEMM_SIZE} and {FULL_BUFFER_MIB} MiB."
        )
    if settings.shorter_than_level:
        yield (
            f"Shortened burns: {settings.burn_seconds:g} + {settings.cpu_burn_seconds:g} s, where level "
            f"{settings.level} has {settings.effort.burn_seconds:g} + {settings.effort.cpu_burn_seconds:g} s."
        )
    if seen.cpu_load and seen.cpu_load.tool != "stress-ng":
        yield f"stress-ng is not installed, so the CPU ran a {seen.cpu_load.tool}, which draws less power."


def not_judged(seen: Measurements) -> Iterator[str]:
    tested = [gpu for gpu in seen.gpus if "burn" in gpu.loads]
    gaps: dict[str, Callable[[GpuMeasurements], bool]] = {
        "rates against a floor, as the model is not in the catalog": lambda g: not card_model(g.pci_id),
        "rates against siblings, as no other card of the model was tested": lambda g: (
            sum(other.pci_id == g.pci_id for other in tested) == 1
        ),
        "power draw against the limit, as one of them cannot be read": lambda g: (
            readings.burn_power_watts(g) is None or g.limit_watts is None
        ),
        "changes of the limit under load, as it cannot be read": lambda g: all(
            s.limit_watts is None for s in g.samples
        ),
        "the temperature, which cannot be read": lambda g: readings.max_temperature_celsius(g) is None,
        "the clock, which cannot be read": lambda g: all(s.sm_clock_mhz is None for s in g.samples),
        "slowdowns between two polls, as their counters cannot be read": lambda g: (
            not g.loads["burn"].slowdown_seconds
        ),
        "the PCIe link and the floor of host copies, as the link cannot be read": lambda g: (
            readings.link_under_load(g) is None
        ),
        "a sudden load on the supplies, as the busy host began most load steps late": lambda g: (
            "steps" in g.loads and 2 * (g.loads["steps"].bursts_on_time or 0) < (g.loads["steps"].bursts or 0)
        ),
        "other users of the card, which cannot be listed": lambda g: g.processes is None,
    }
    for gap, applies in gaps.items():
        if gpus := [gpu for gpu in tested if applies(gpu)]:
            yield f"{names(gpus)}: {gap}."
    profile = seen.settings.profile
    if tested and not profile:
        yield "The number and model of the GPUs and the links that they should have, as there is no profile."
    if tested and profile and not pci_ids_of(profile.gpu):
        yield f"The model of the GPUs, as the profile's {profile.gpu} is not in the catalog."
    dead = {gpu.bus_id for gpu in dead_gpus(seen)}
    unseen = [bus_id for bus_id in plan.unseen_bus_ids(seen) if bus_id not in dead]
    if tested and not profile and unseen:
        yield f"The GPU at {', '.join(unseen)}, which is on the bus and which the driver does not show here."
    if seen.peer_copies:
        yield "The rate between cards, which depends on the board's layout. Their data is verified."
    elif tested:
        yield "Copies between cards, which need two cards that got through the burns."
