"""Printing a figure beside its target."""

import math
from collections.abc import Sequence


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank. With no values it is infinite, and so meets no target."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else math.inf


def meets(label: str, figure: float, most: float, unit: str) -> bool:
    print(f"{label}: {figure:.3g} {unit} (target {most:g} {unit}){'' if figure <= most else '  MISSED'}")
    return figure <= most
