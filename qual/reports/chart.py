"""A line chart of named series. `charts` in chart.html.j2 turns it into SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from qual.reports import axis

WIDTH, HEIGHT = 440, 200
LEFT, RIGHT, TOP, BOTTOM = 46, 426, 10, 162
_LEFT_OF_LONG_TICKS = 62
_MOST_MARKED_POINTS = 16
_MARKS_ON_A_TRACE = 4

Points = list[tuple[float, float]]


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float | None]]  # a y of None was not measured, and breaks the line
    labels: Sequence[str] = ()  # one for each point, or none


@dataclass(frozen=True)
class Reference:
    """A dashed line at a value, such as a budget."""

    name: str
    value: float


@dataclass(frozen=True)
class Trace:
    number: int  # gives it the colour and symbol of the GPU with that number
    name: str
    pieces: list[Points]
    marks: Points
    labels: Sequence[tuple[float, float, str]] = ()


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    note: str
    x: axis.Axis
    y: axis.Axis
    traces: list[Trace]
    levels: Sequence[tuple[float, str]] = ()
    uprights: Sequence[tuple[float, str]] = ()
    shaded: tuple[float, str] | None = None  # from this x on, and why
    guide: Points | None = None  # a dashed line


def line_chart(
    title: str,
    x_title: str,
    series: Sequence[Series],
    *,
    levels: Sequence[Reference] = (),
    uprights: Sequence[Reference] = (),
    note: str = "",
    x_from_zero: bool = False,
    y_from_zero: bool = True,
) -> Chart:
    """`title` names the y axis. `levels` are values of y, and `uprights` of x."""
    across = [x for each in series for x, _ in each.points] + [each.value for each in uprights]
    up = [y for each in series for _, y in each.points if y is not None] + [each.value for each in levels]
    y_axis = (axis.from_zero if y_from_zero else axis.around)(up or [1], BOTTOM, TOP)
    left = _LEFT_OF_LONG_TICKS if any(len(label) > 5 for _, label in y_axis.ticks) else LEFT
    x_axis = (axis.from_zero if x_from_zero else axis.around)(across or [1], left, RIGHT)
    return Chart(
        title,
        x_title,
        note,
        x_axis,
        y_axis,
        [_trace(each, place, len(series), x_axis, y_axis) for place, each in enumerate(series)],
        [(y_axis.at(each.value), each.name) for each in levels],
        [(x_axis.at(each.value), each.name) for each in uprights],
    )


def staggered_marks(points: Points, place: int, lines: int) -> Points:
    """A few, in other places for each line, since lines may lie on top of each other."""
    shares = ((n + (place + 0.5) / lines) / _MARKS_ON_A_TRACE for n in range(_MARKS_ON_A_TRACE))
    return [points[int(share * len(points))] for share in shares]


def _trace(series: Series, place: int, lines: int, x: axis.Axis, y: axis.Axis) -> Trace:
    placed = [None if up is None else (x.at(across), y.at(up)) for across, up in series.points]
    pieces = [list(filter(None, run)) for known, run in groupby(placed, key=bool) if known]
    points = [point for piece in pieces for point in piece]
    return Trace(
        place,
        series.name,
        pieces,
        points if len(points) <= _MOST_MARKED_POINTS else staggered_marks(points, place, lines),
        [(*point, label) for point, label in zip(placed, series.labels, strict=False) if point],
    )
