"""What a run of ship.yml says at its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rackwright.provision.summary import Setback
from rackwright.shipping.acceptance import Acceptance
from rackwright.words import columns


@dataclass(frozen=True)
class Shipment:
    name: str
    setbacks: Sequence[Setback]
    acceptance: Acceptance | None = None  # of this run
    folder: Path = Path()


def summary_text(shipments: Sequence[Shipment], check_mode: bool) -> str:
    heading = ("Node", "Result", "Soak", "Soaked at", "Boots at", "Login")
    lines = [*columns([heading, *map(_row, shipments)], right=set()), ""]
    for each in shipments:
        lines += [setback.line(each.name) for setback in each.setbacks]
        if not each.acceptance:
            continue
        lines.append(f"{each.name}: {each.folder / 'acceptance.html'}")
        if each.acceptance.soak.limit_reason:
            lines.append(
                f"{each.name} now boots above its share. Keep work off it while it is on your wiring."
            )
        if not (each.acceptance.handed_over or each.setbacks):
            lines.append(
                f"{each.name} still lets the site log in. To end that, run again with ship_buyer_keys."
            )
    accepted = sum(not each.setbacks for each in shipments)
    done = f"{accepted} of {len(shipments)} nodes"
    if check_mode:
        return "\n".join([*lines, f"{done} met no obstacle in check mode; nothing was changed or tested."])
    then = " Power those off, and take them out of the inventory." if accepted else ""
    return "\n".join([*lines, f"{done} accepted.{then}"])


def _row(shipment: Shipment) -> tuple[str, ...]:
    accepted = shipment.acceptance
    result = shipment.setbacks[0].kind if shipment.setbacks else "accepted" if accepted else "checked"
    if accepted is None:
        return (shipment.name, result, "-", "-", "-", "-")
    limits = (f"{watts:g} W" for watts in (accepted.soak.limit_watts, accepted.boot_limit_watts))
    login = "the buyer's" if accepted.handed_over else "the site's"
    return (shipment.name, result, accepted.soak.verdict, *limits, login)
