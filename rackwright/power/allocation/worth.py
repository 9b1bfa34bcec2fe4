"""What one more watt is worth to a card, as a share of the work that it does at its ceiling."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from rackwright.power.allocation.grid import Floats
from rackwright.power.allocation.plan import Curve

KNOTS = 5  # evenly spaced from floor to ceiling. More cost time, and gain next to no work
# Where nothing was measured: power rises with the cube of the clock, and work with the clock.
DEFAULT_EXPONENT = 1 / 3


@lru_cache(maxsize=1 << 16)
def marginal_work(curve: Curve, floor_watts: float, span_watts: float) -> Floats:
    """For each watt, around each knot. It never rises from one to the next."""
    step_watts = span_watts / (KNOTS - 1)
    edges_watts = floor_watts + np.clip(np.arange(KNOTS + 1) - 0.5, 0, KNOTS - 1) * step_watts
    work = _work(concave_hull(curve), edges_watts)
    return np.minimum.accumulate(np.diff(work) / np.diff(edges_watts) / max(work[-1], 1e-300))


def concave_hull(curve: Curve) -> Curve:
    """The least curve above the points that never falls and never gets steeper. It irons out noise."""
    hull: list[tuple[float, float]] = []
    for watts, rate in sorted(dict(sorted(curve)).items()):
        point = watts, max(rate, hull[-1][1] if hull else 0)
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) <= _slope(hull[-1], point):
            hull.pop()
        hull.append(point)
    return tuple(hull)


def _work(hull: Curve, watts: Floats) -> Floats:
    """Beyond either end it follows the default, as far as that keeps it concave."""
    if len(hull) < 2:
        return np.power(watts, DEFAULT_EXPONENT)
    work: Floats = np.interp(watts, [each[0] for each in hull], [each[1] for each in hull])
    slopes = [_slope(*pair) for pair in pairwise(hull)]
    for (end_watts, rate), slope, beyond in (
        (hull[0], slopes[0], watts < hull[0][0]),
        (hull[-1], slopes[-1], watts > hull[-1][0]),
    ):
        if beyond.any():
            default = rate * (watts[beyond] / end_watts) ** DEFAULT_EXPONENT
            work[beyond] = np.minimum(default, rate + slope * (watts[beyond] - end_watts))
    return work


def _slope(left: tuple[float, float], right: tuple[float, float]) -> float:
    return (right[1] - left[1]) / max(right[0] - left[0], 1e-6)
