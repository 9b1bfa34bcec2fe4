"""Which meters a supply is behind, from how they followed its steps. No I/O and no clock.

Each meter's change, less what the model expects of all other supplies, is fitted to the supply's own change:
a slope of 1 says that it is behind that meter, and 0 that it is not. A place is ruled out when some slope is
too far from what that place predicts, and there is an answer only when a single place is left.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rackwright.power.allocation.grid import Floats
from rackwright.power.meters.model import SupplyId
from rackwright.site.model import Site

# For the supply's efficiency, the meter's gain, and what a card draws through its slot from the other supply.
_SLOPE_ALLOWANCE = 0.2
_STANDARD_ERRORS = 3
# Other supplies may move with the steps, as the halves of a tensor-parallel model do, and be miswired too.
_FOLLOWER_SLOPE = 0.1
_MOST_FOLLOWERS = 3


@dataclass(frozen=True)
class Hold:
    """Means over the end of one step."""

    supplies_watts: Mapping[SupplyId, float]  # by the model
    residuals_watts: Mapping[str, float]  # meter less model, for the circuits whose meter was fresh
    resolutions_watts: Mapping[str, float]


def usable_meters(holds: Sequence[Hold]) -> list[str]:
    return [name for name in holds[0].residuals_watts if all(name in each.residuals_watts for each in holds)]


def meters_above(site: Site, circuit: str | None, meters: Sequence[str]) -> frozenset[str]:
    return frozenset(site.path_to_source(circuit)).intersection(meters)


def places_left(site: Site, supply: SupplyId, holds: Sequence[Hold]) -> set[frozenset[str]]:
    """Each is a set of meters that the supply may be behind."""
    meters = usable_meters(holds)
    places = list({meters_above(site, circuit, meters) for circuit in (None, *site.circuits)})

    def slopes_of(place: frozenset[str]) -> Floats:
        return np.array([name in place for name in meters], dtype=float)

    def declared(each: SupplyId) -> Floats:
        node = site.nodes.get(each[0])
        return slopes_of(meters_above(site, node.feeds.get(each[1]) if node else None, meters))

    supplies = list(holds[0].supplies_watts)
    changes_watts = np.diff([[hold.supplies_watts[each] for each in supplies] for hold in holds], axis=0)
    steps_watts = changes_watts[:, supplies.index(supply)]
    residuals_watts = np.diff([[hold.residuals_watts[name] for name in meters] for hold in holds], axis=0)
    slopes, errors = _fit(steps_watts, residuals_watts)
    slopes += declared(supply)  # the model had put the supply there
    resolutions_watts = np.array([min(hold.resolutions_watts[name] for hold in holds) for name in meters])
    margins = _SLOPE_ALLOWANCE + _STANDARD_ERRORS * errors + resolutions_watts / np.abs(steps_watts).mean()

    predicted = np.array([slopes_of(place) for place in places])
    following = dict(zip(supplies, _fit(steps_watts, changes_watts)[0].tolist(), strict=True))
    followers = [each for each in supplies if each != supply and abs(following[each]) > _FOLLOWER_SLOPE]
    followers.sort(key=lambda each: -abs(following[each]))
    # What the slopes would gain if no follower, or any one of them, were somewhere else.
    shifts = np.vstack(
        [
            np.zeros(len(meters)),
            *(following[each] * (predicted - declared(each)) for each in followers[:_MOST_FOLLOWERS]),
        ]
    )
    return {
        place
        for place, expected in zip(places, predicted, strict=True)
        if (np.abs(slopes - expected - shifts) <= margins).all(axis=1).any()
    }


def _fit(steps_watts: Floats, changes_watts: Floats) -> tuple[Floats, Floats]:
    """Each column's slope against the steps, and its standard error. Changes, so that drift drops out."""
    power = steps_watts @ steps_watts
    slopes = steps_watts @ changes_watts / power
    variances = ((changes_watts - np.outer(steps_watts, slopes)) ** 2).sum(axis=0) / (len(steps_watts) - 1)
    # Two changes in a row share a hold, and with it that hold's noise.
    return slopes, math.sqrt(2) * np.sqrt(variances / power)
