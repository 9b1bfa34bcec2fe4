"""What the pages share. A report is one file, with no script and nothing to fetch."""

import functools
import re
from datetime import datetime

import jinja2
from markupsafe import Markup, escape

from qual.reports import chart
from qual.words import counted


def figure(value: float | None, digits: int = 0) -> str:
    return "not measured" if value is None else f"{value:,.{digits}f}"


def _with_code(text: str) -> Markup:
    """Messages mark what to type with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M %Z}".strip()


def span(values: list[float | None], digits: int = 0) -> str:
    known = [value for value in values if value is not None]
    ends = (figure(end(known, default=None), digits) for end in (min, max))
    return " to ".join(dict.fromkeys(ends))


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, "qual.reports")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= {
        "figure": figure,
        "percent": "{:.0%}".format,
        "plain": "{:,g}".format,
        "counted": counted,
        "with_code": _with_code,
        "moment": _moment,
        "span": span,
        "sentence": lambda text: text[:1].upper() + text[1:],
    }
    environment.globals["canvas"] = chart
    return environment


def render(template: str, package: str = "qual.reports", /, **values: object) -> str:
    """Another package's templates can extend those here."""
    return _environment(package).get_template(f"{template}.html.j2").render(values)
