"""What the agent decides. No I/O."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rackwright.power.messages import Grant, Share


class Assignment(NamedTuple):
    """A card's number and limit. With no limit, the card goes to the lowest that it allows."""

    number: int | None
    watts: int | None
    granted_watts: int | None = None  # in place of the share, under a lease or a loan
    ceiling_watts: int | None = None  # asked for by a client


class Aims(NamedTuple):
    """Each as near as the card goes."""

    share_watts: float
    granted_watts: float
    now_watts: float  # the limit to set, which no ceiling can raise


def limits_within(assignment: Assignment, lowest_watts: float, highest_watts: float) -> Aims:
    def nearest(watts: float) -> float:
        return min(max(watts, lowest_watts), highest_watts)

    share_watts = nearest(assignment.watts or 0)
    granted_watts = nearest(assignment.granted_watts or share_watts)
    return Aims(
        share_watts, granted_watts, min(granted_watts, nearest(assignment.ceiling_watts or granted_watts))
    )


def under_grant(
    assignments: Mapping[str, Assignment], limits_watts: Sequence[int], *, is_bound: bool
) -> dict[str, Assignment]:
    """A card that is bound to no number may be any of them, so it gets no more than the lowest."""
    return {
        bus_id: Assignment(
            number,
            watts,
            limits_watts[number] if is_bound and number is not None else min(watts or 0, *limits_watts),
        )
        for bus_id, (number, watts, _, _) in assignments.items()
    }


def under_ceilings(
    assignments: Mapping[str, Assignment], ceilings_watts: Mapping[str, int]
) -> dict[str, Assignment]:
    return {
        bus_id: each._replace(ceiling_watts=ceilings_watts[bus_id]) if bus_id in ceilings_watts else each
        for bus_id, each in assignments.items()
    }


def newest(stored: Share | None, offered: Share | None) -> Share | None:
    """A late or repeated message never undoes a newer share."""
    return offered if offered and (stored is None or offered.order > stored.order) else stored


def within_unstored(limits_watts: Sequence[int], stored: Share, unstored: Share) -> tuple[int, ...]:
    """A share that is not on the disk ends any lease and lowers what it can. It raises nothing."""
    offered_watts = unstored.limits_watts
    if len(offered_watts) != len(limits_watts):  # made under another profile
        offered_watts = (min(offered_watts),) * len(limits_watts)
    return tuple(map(min, limits_watts, stored.limits_watts, offered_watts))


def newest_grant(earlier: Grant | None, later: Grant | None) -> Grant | None:
    """Serials compare only within one life of the controller."""
    if earlier and later and earlier.receipt.life == later.receipt.life:
        return max(earlier, later, key=lambda grant: grant.receipt.serial)
    return later or earlier


def only_renews(new: Grant, held: Grant) -> bool:
    def terms(grant: Grant) -> tuple[object, ...]:
        is_lease = grant.asked_at_seconds is not None
        what = grant.limits_watts, is_lease, grant.exercise, grant.shut_down
        return grant.receipt.life, grant.share_order, *what

    return terms(new) == terms(held)


def bind(
    bound: Sequence[str],
    present: Sequence[str],
    share: Share | None,
    *,
    all_answer: bool,
    on_the_bus: Callable[[], list[str]],
) -> list[str]:
    """The bus ID of each GPU number, or nothing.

    With a card missing at first contact, those after it would take its number and be charged to the
    wrong supply. So cards are bound only when the count is the profile's. A disabled card that the
    driver cannot open counts too, if the kernel shows where it is.
    """
    gpu_count = len(share.limits_watts) if share else 0
    if len(bound) == gpu_count:
        return list(bound)
    if all_answer and len(present) == gpu_count:
        return list(present)
    listed = on_the_bus() if share and share.disabled_gpus else []
    return listed if len(listed) == gpu_count and set(present) <= set(listed) else []


def only_disabled_are_absent(share: Share, assignments: Mapping[str, Assignment], unopened: int) -> bool:
    """A card that cannot be opened has no address. It is a disabled one if all the others are there."""
    numbers = {each.number for each in assignments.values()}
    return numbers.issuperset(share.enabled_gpus) and unopened <= len(share.limits_watts) - len(assignments)


def assign(
    share: Share | None, bound: Sequence[str], present: Sequence[str], unanswered: int
) -> tuple[dict[str, Assignment], list[str]]:
    """An assignment for each present card, by bus ID, and what is wrong with the set of cards."""
    if share is None:
        return {bus_id: Assignment(None, None) for bus_id in present}, []
    limits_watts = share.limits_watts
    strangers = [bus_id for bus_id in present if bus_id not in bound]
    if bound and not strangers:
        numbers = {bus_id: number for number, bus_id in enumerate(bound)}
        absence = "does not answer." if unanswered else "is missing. Power the node off and reseat the card."
        return {bus_id: Assignment(numbers[bus_id], limits_watts[numbers[bus_id]]) for bus_id in present}, [
            f"GPU {number} ({bus_id}) {absence} To run without it, add {number} to node_disabled_gpus."
            for bus_id, number in numbers.items()
            if bus_id not in present and number not in share.disabled_gpus
        ]
    if not bound and not unanswered and len(present) == len(share.enabled_gpus) < len(limits_watts):
        # If the inventory names the wrong card as absent, the lowest share is still safe for every one.
        numbered = zip(present, share.enabled_gpus, strict=True)
        return {bus_id: Assignment(number, min(limits_watts)) for bus_id, number in numbered}, []
    # More cards than the profile has must share what is reserved for the node.
    card_count = max(len(present) + unanswered, len(limits_watts))
    lowest_watts = min(limits_watts) * len(limits_watts) // card_count
    held = f"all are held at {lowest_watts} W, or as near as they go"
    answering = "1 card answers" if len(present) == 1 else f"{len(present)} cards answer"
    problem = (
        f"The card at {', '.join(strangers)} was not there when the GPUs were numbered, so {held}. "
        "Check the profile against the cables, then run `rackwright-agent rebind`."
        if bound
        else f"{answering} and the profile has {len(limits_watts)}, so the cards are not numbered and "
        f"{held}. Repair the node, or correct its node_profile. A dead card goes in node_disabled_gpus."
    )
    return {bus_id: Assignment(None, lowest_watts) for bus_id in present}, [problem]
