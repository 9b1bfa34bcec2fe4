"""Which card has which number, through deaths, moves and replacements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from qual.errors import RackwrightError
from rackwright.power.agent import decisions
from rackwright.power.agent.session import Found
from rackwright.power.agent.store import Store, cannot_store
from rackwright.power.messages import Share


@dataclass(frozen=True)
class Numbers:
    bound: list[str]  # the bus ID of each GPU number, or nothing
    unanswered: int  # with the cards that the kernel lists and the driver does not
    vanished: list[int] = field(default_factory=list)  # gone, and other cards have taken their bus IDs


def have_moved(bound: Sequence[str], uuids: Sequence[str], present: Mapping[str, str]) -> bool:
    """Firmware hides a port with no link, so the cards after a dead one can move down onto its bus ID."""
    homes = dict(zip(uuids, bound, strict=False))
    return len(present) < len(bound) and any(homes.get(uuid, at) != at for at, uuid in present.items())


def vanished(uuids: Sequence[str], present: Mapping[str, str], share: Share | None) -> list[int]:
    """Of cards that are no longer bound. With a new one among them, the UUIDs tell nothing."""
    if share is None or len(uuids) != len(share.limits_watts) or not set(present.values()) <= set(uuids):
        return []
    return [number for number in share.enabled_gpus if uuids[number] not in present.values()]


class Numbering:
    def __init__(self, store: Store, on_the_bus: Callable[[], list[str]]) -> None:
        self._store, self._on_the_bus = store, on_the_bus
        self._listed: tuple[int, list[str]] | None = None

    def follow(self, found: Found, share: Share | None, changes: list[str], problems: list[str]) -> Numbers:
        present = {bus_id: card.uuid for bus_id, card in found.cards.items()}
        stored = bus_ids, uuids = self._store.binding(), self._store.bound_uuids()
        has_moved = have_moved(bus_ids, uuids, present)
        bound = self._bind([] if has_moved else bus_ids, found, share)
        if bound:
            known = dict(zip(bus_ids, uuids, strict=False)) if not has_moved else {}
            uuids = [present.get(bus_id) or known.get(bus_id, "") for bus_id in bound]
        if (bound or has_moved) and (bound, uuids) != stored:
            try:
                self._store.save_binding(bound, uuids)
                if bound != bus_ids:
                    changes.append(f"numbered the cards: {', '.join(bound) or 'none, since they have moved'}")
            except OSError as error:
                problems.append(cannot_store(self._store, "cards' numbers", error))
        gone = [] if bound or found.problems else vanished(uuids, present, share)
        problems += [
            f"GPU {number} ({uuids[number]}) is missing, and the others have moved to new bus IDs. "
            f"Power the node off and reseat the card. To run without it, add {number} to node_disabled_gpus."
            for number in gone
        ]
        return Numbers(bound, found.unanswered + self._unlisted(bound, found), gone)

    def rebind(self, found: Found, share: Share) -> bool:
        cards = list(found.cards)
        bound = self._bind([], found, share)
        if not bound and decisions.assign(share, bound, cards, found.unanswered)[1]:
            raise RackwrightError(
                f"{len(cards)} of {len(cards) + len(found.problems)} cards answer, and the profile has "
                f"{len(share.limits_watts)}. Repair the node, or correct node_profile and run site.yml."
            )
        changed = bound != self._store.binding()
        self._store.save_binding(bound, [found.cards[each].uuid if each in cards else "" for each in bound])
        return changed

    def _bind(self, bound: Sequence[str], found: Found, share: Share | None) -> list[str]:
        return decisions.bind(
            bound,
            list(found.cards),
            share,
            all_answer=not found.problems,
            on_the_bus=lambda: self._bus(found),
        )

    def _unlisted(self, bound: Sequence[str], found: Found) -> int:
        """A card that the driver failed to start is not in its count. A later try may start it, unlimited."""
        if found.count >= len(bound):
            return 0
        return max(0, len(set(bound).intersection(self._bus(found))) - found.count)

    def _bus(self, found: Found) -> list[str]:
        """Too dear for every round."""
        if self._listed is None or self._listed[0] != found.count:
            self._listed = found.count, self._on_the_bus()
        return self._listed[1]
