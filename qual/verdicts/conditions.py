"""How a card behaved under load: its power limit and its link."""

import math
from collections.abc import Iterator

from qual import plan
from qual.catalog import card_model
from qual.measurements import GpuMeasurements, Link, Measurements
from qual.report import Finding, Verdict, finding
from qual.settings import RunSettings
from qual.verdicts import readings

MAX_DRAW_SHARE_OF_LIMIT = 1.10

IGNORED_LIMIT_CURE = (
    "Stop anything else that sets limits. If none does, update the card's VBIOS or return it."
)
_RESEAT = "Reseat the card and its riser, and check the slot's generation and bifurcation in the BIOS."


def limit_cure(gpu: GpuMeasurements, watts: float | None) -> str:
    return f"Set it back: sudo nvidia-smi -i {gpu.bus_id} -pl {f'{watts:g}' if watts else 'WATTS'}"


def judge_limit_count(seen: Measurements) -> Iterator[Finding]:
    limits = seen.settings.expected_limits_watts
    if limits and seen.driver_version is not None and len(limits) != len(seen.gpus):
        message = f"{len(limits)} limits are expected, and the driver sees {len(seen.gpus)} GPUs"
        action = "Look for a missing card, or give --expect-limits one value for each."
        yield finding(Verdict.INCOMPLETE, "limit", None, message, action)


def _highest_lease_watts(seen: Measurements) -> float:
    """What the agent may have lent a card, where this run kept no ceiling on it. Else 0."""
    if not (seen.agent_installed and (seen.settings.observe or seen.sweep_obstacle)):
        return 0
    return seen.settings.profile.power_limit_watts if seen.settings.profile else math.inf


def _too_high(gpu: GpuMeasurements, limit: float, wanted: float, seen: Measurements) -> Finding:
    if limit <= _highest_lease_watts(seen):
        message = f"its limit is {limit:g} W, above the {wanted:g} W expected, so nothing was loaded"
        action = "That may be a lease. Run again without --observe, so that the agent can be asked."
        return finding(Verdict.INCOMPLETE, "limit", gpu, message, action)
    if seen.settings.expected_limits_watts or gpu.share_watts:
        message = f"its limit is {limit:g} W, not its agent's {wanted:g} W, so nothing was loaded"
        action = "Check the power agent's log. If the card accepts limits and ignores them, return it."
        return finding(Verdict.FAIL, "limit", gpu, message, action)
    message = f"a limit of {wanted:g} W was accepted but reads back {limit:g} W, so it was not loaded"
    return finding(Verdict.FAIL, "limit", gpu, message, IGNORED_LIMIT_CURE)


def judge_limit_before_load(gpu: GpuMeasurements, seen: Measurements) -> Iterator[Finding]:
    request = seen.power_request
    limit, wanted, profile = gpu.limit_watts, gpu.limit_wanted_watts, seen.settings.profile
    if any(problem.step in ("survey", "limit") for problem in gpu.problems):
        return
    if limit is None:
        if wanted is not None:
            message = f"its limit cannot be read back as {wanted:g} W, so it was not loaded"
            yield finding(Verdict.INCOMPLETE, "limit", gpu, message, "Check the driver's version.")
    elif wanted is None:
        if profile and limit > profile.power_limit_watts + plan.LIMIT_TOLERANCE_WATTS and gpu.loads:
            message = f"ran at {limit:g} W, above the profile's {profile.power_limit_watts} W"
            yield finding(Verdict.WARN, "limit", gpu, message, "Lower the limit, or run without --observe.")
    elif not plan.limit_holds(gpu):
        yield _too_high(gpu, limit, wanted, seen)
    elif seen.agent_installed and not (request and request.granted):
        return  # an idle card may lend
    elif limit < wanted - plan.LIMIT_TOLERANCE_WATTS:
        message = f"its limit reads back {limit:g} W, below the {wanted:g} W wanted"
        yield finding(
            Verdict.WARN, "limit", gpu, message, "Look for another limit, such as one set by the BMC."
        )


def _judge_draw(gpu: GpuMeasurements) -> Iterator[Finding]:
    """Each draw against the limit of its own moment, so that a higher one at another time excuses nothing."""
    draws = [
        (sample.power_watts, limit)
        for sample in readings.burn_samples(gpu)
        if sample.power_watts is not None and (limit := sample.limit_watts or gpu.limit_watts)
    ]
    if draws:
        draw, limit = sorted(draws, key=lambda pair: pair[0] / pair[1])[(len(draws) - 1) // 2]
        if draw > limit * MAX_DRAW_SHARE_OF_LIMIT:
            message = f"drew {draw:.0f} W under a limit of {limit:g} W, which therefore has no effect"
            yield finding(Verdict.FAIL, "limit", gpu, message, "Update the card's VBIOS, or return it.")


def judge_limit_under_load(gpu: GpuMeasurements, seen: Measurements) -> Iterator[Finding]:
    yield from _judge_draw(gpu)
    if under_load := [sample.limit_watts for sample in gpu.samples if sample.limit_watts is not None]:
        limits, wanted = [gpu.limit_watts or under_load[0], *under_load], gpu.limit_wanted_watts
        action = "Find what else sets limits, and run again."
        if (
            wanted is not None
            and max(under_load) > max(wanted, _highest_lease_watts(seen)) + plan.LIMIT_TOLERANCE_WATTS
        ):
            message = f"its limit rose to {max(under_load):g} W under load, above the {wanted:g} W wanted"
            yield finding(Verdict.FAIL, "limit", gpu, message, action)
        elif max(limits) - min(limits) > plan.LIMIT_TOLERANCE_WATTS and not seen.agent_installed:
            message = f"its limit moved between {min(limits):g} and {max(limits):g} W during the run"
            yield finding(Verdict.WARN, "limit", gpu, message, action)
    if gpu.limit_before_watts and gpu.limit_after_watts not in (None, gpu.limit_before_watts):
        message = (
            f"its limit was left at {gpu.limit_after_watts:g} W, and was {gpu.limit_before_watts:g} W before"
        )
        yield finding(Verdict.WARN, "limit", gpu, message, limit_cure(gpu, gpu.limit_before_watts))


def judge_link(gpu: GpuMeasurements, settings: RunSettings) -> Iterator[Finding]:
    """Judge the link as seen under load: an idle card drops to Gen1 by design."""
    if "burn" not in gpu.loads:
        return
    link, wanted = readings.link_under_load(gpu), settings.profile.pcie if settings.profile else None
    expected = Link(**wanted.model_dump()) if wanted else gpu.max_link
    model = card_model(gpu.pci_id)
    if link is None:
        if wanted:
            message = f"its link could not be read, and the profile asks for {expected}"
            yield finding(Verdict.WARN, "link", gpu, message, "Check it under load with lspci -vv.")
    elif expected and (link.generation < expected.generation or link.width < expected.width):
        source = "the profile asks for" if wanted else "card and slot allow"
        yield finding(
            Verdict.FAIL, "link", gpu, f"runs at {link} under load, and {source} {expected}", _RESEAT
        )
    elif not wanted and model and link.width < model.link_width:
        # NVML's maximum shrinks with the slot, so only a profile can say whether this is by design.
        message = f"runs at {link} under load, and the card has {model.link_width} lanes"
        yield finding(Verdict.WARN, "link", gpu, message, f"If the slot should give them all: {_RESEAT}")
