"""Whether a soak speaks for the node as it is now, and whether the node is as the buyer was promised."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from qual.profile import NodeProfile
from qual.report import Report, Verdict
from qual.verdicts.digest import digest
from rackwright.provision.driver import plan_driver
from rackwright.provision.state import NodeState
from rackwright.shipping.records import BOOT_UNIT, Inspection, Survey
from rackwright.words import listing

SOAK_HOLDS_FOR = timedelta(days=7)


@dataclass(frozen=True)
class Order:
    """What the node is to be soaked and shipped as."""

    profile: NodeProfile
    driver: str
    soak_seconds: int
    soak_watts: int
    soak_reason: str

    @classmethod
    def from_roles(cls, given: Mapping[str, Any]) -> "Order":
        profile = NodeProfile.model_validate({**given["profile"], "driver": given["driver"]})
        return cls(**{**given, "profile": profile})


def why_soak(soak: Report | None, survey: Survey, order: Order, now: datetime) -> str | None:
    """Completes "It has to be soaked, because ...". None if this soak stands."""
    if soak is None:
        return "it has not been soaked"
    run, seen = digest(soak), soak.measurements
    settings, hardware = seen.settings, seen.host and seen.host.hardware_fingerprint
    ended_at = run.started_at + timedelta(seconds=seen.seconds)
    reasons = {
        "its last soak did not pass": not run.finished or run.verdict not in (Verdict.PASS, Verdict.WARN),
        "its GPUs are not those that were soaked": {gpu.uuid for gpu in soak.gpus} != set(survey.gpu_serials),
        "its other parts are not those that were soaked": hardware != survey.host.hardware_fingerprint
        or (seen.host and seen.host.board) != survey.host.board,
        "its driver or its profile has changed": settings.profile != order.profile,
        "its last soak was shorter": round(settings.duration_seconds or 0) < order.soak_seconds,
        "its last soak was at a lower limit": (settings.power_limit_watts or 0) < order.soak_watts,
        f"its last soak is over {SOAK_HOLDS_FOR.days} days old": now - ended_at > SOAK_HOLDS_FOR,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def boot_faults(node: NodeState, survey: Survey, order: Order, boot_id_before: str | None) -> Iterator[str]:
    """Of a node that has just been rebooted."""
    ceiling_watts, look = order.profile.power_limit_watts, f"See `journalctl --unit {BOOT_UNIT}` on the node."
    if survey.host.boot_id in (None, boot_id_before):
        yield "Nothing shows that it has rebooted. Run again."
    # A card that ships at the right limit would hide a unit that does nothing.
    if survey.boot_unit_state != "active":
        yield f"After a reboot, {BOOT_UNIT} is {survey.boot_unit_state}. {look}"
    if len(node.gpus) != order.profile.gpu_count:
        yield f"After a reboot, {len(node.gpus)} of {order.profile.gpu_count} GPUs answer. Reseat the others."
    if wrong := [gpu.bus_id for gpu in node.gpus if gpu.limit_watts != ceiling_watts or not gpu.persistent]:
        yield f"After a reboot, {listing(wrong)} does not hold {ceiling_watts} W with persistence on. {look}"
    driver = plan_driver(node, order.driver)
    if driver.faults:
        yield f"It should run driver {order.driver}, but {', and '.join(driver.faults)}. Run again."
    if driver.hold:
        yield f"{listing(driver.hold)} is not held. Run again."


def traces_text(inspection: Inspection) -> str:
    found = listing((f"{each.place} ({each.what})" for each in inspection.found), most=20)
    return (
        f"It still has something of the site's: {found}. "
        "Remove that, or list its path in ship_keep, and run again. The soak is not repeated."
    )
