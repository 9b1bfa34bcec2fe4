"""`rackwright capacity maxlps`."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from rackwright.cli.options import JsonOption
from rackwright.words import columns

if TYPE_CHECKING:
    from rackwright.capacity.maxlps import Comparison, Prediction


def maxlps(as_json: JsonOption = False) -> None:
    """Check the capacity model against NVIDIA's MaxLPS results.

    It works out the published table again, and predicts its power.
    Exits with 1 if the arithmetic does not give the published figures. The prediction is only reported.

    Example: rackwright capacity maxlps --json
    """
    from rackwright.capacity.maxlps import compare

    comparison = compare()
    print(comparison.model_dump_json(indent=2) if as_json else "\n".join(_lines(comparison)))
    raise typer.Exit(0 if comparison.agrees else 1)


def _lines(comparison: "Comparison") -> Iterator[str]:
    yield "MaxLPS on GB300 NVL72, worked out from each instance's GPUs and output, and the measured power:"
    rows = [
        (
            each.name,
            *(f"{value:,.{each.decimals}f}" for value in (each.computed, each.published)),
            "agrees" if each.agrees else "DIFFERS",
        )
        for each in comparison.arithmetic
    ]
    yield from columns([("", "Computed", "Published", ""), *rows], right={1, 2})
    yield from ("", "Power predicted by the model, which was given none of the published power:")
    yield from _predictions(comparison.predicted)
    yield from ("", "The managed run, predicted from the static run's published power:")
    yield from _predictions(comparison.calibrated)
    yield from ("", "Assumed:")
    for each in comparison.assumptions:
        yield textwrap.fill(
            each, 100, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False
        )


def _predictions(predictions: "list[Prediction]") -> Iterator[str]:
    rows = [
        (
            each.name,
            *(f"{value:.1f} kW" for value in (each.predicted_kilowatts, each.published_kilowatts)),
            f"{each.error_percent:+.1f}%",
        )
        for each in predictions
    ]
    return columns([("", "Predicted", "Published", "Error"), *rows], right={1, 2, 3})
