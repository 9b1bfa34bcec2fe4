"""A status as lines of text."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.text import Text

from qual.words import printable
from rackwright.power.display import sentences
from rackwright.power.display.names import short_names
from rackwright.power.display.sentences import Json, Line, Tone, watts
from rackwright.site.summary import watts_text
from rackwright.words import columns

_STYLES = {"": "", "warn": "yellow", "fail": "bold red"}
_Row = tuple[dict[str, str], Tone]


def styled(lines: Iterable[Line]) -> Text:
    """Names and reasons are other people's text: never markup, and never control characters."""
    return Text("\n").join(Text(printable(line.text), _STYLES[line.tone]) for line in lines)


def show(lines: Iterable[Line]) -> None:
    Console().print(styled(lines), soft_wrap=True)


def status_lines(fleet: Json, *, each_gpu: bool, urgent_first: bool = False) -> list[Line]:
    """What is urgent goes where it stays in sight: last where text scrolls, first where it is cut off."""
    models = sentences.card_models(fleet)
    sections = [
        [
            *_table(_gpu_rows(fleet) if each_gpu else _node_rows(fleet), right={"Draw", "Busy"}),
            *([Line(f"GPUs: {models}.")] if models else []),
        ],
        list(sentences.node_notes(fleet)),
        _table(_load_rows(fleet), right={"Draw", "Meter", "Limits", "May carry", "Headroom", "Tightened"}),
        [line for name in fleet["groups"] for line in sentences.group_lines(fleet, name)],
        list(sentences.alarms(fleet))[:: 1 if urgent_first else -1],
    ]
    in_order = sections[::-1] if urgent_first else sections
    return [line for section in in_order if section for line in (Line(""), *section)][1:]


def _table(rows: Iterable[_Row], right: set[str]) -> list[Line]:
    """A column with nothing in it is left out."""
    rows = list(rows)
    if not rows:
        return []
    headings = [heading for heading in rows[0][0] if any(cells[heading] for cells, _ in rows)]
    texts = columns(
        [headings, *([cells[heading] for heading in headings] for cells, _ in rows)],
        {at for at, heading in enumerate(headings) if heading in right},
    )
    tones: list[Tone] = ["", *(tone for _, tone in rows)]
    return [Line(text.removeprefix("  "), tone) for text, tone in zip(texts, tones, strict=True)]


def _load_rows(fleet: Json) -> Iterator[_Row]:
    for label, depth, load in sentences.loads(fleet):
        bounded = load["limit_watts"] is not None
        cells = {
            "At the wall": "  " * depth + label,
            "Draw": sentences.draw_text(load),
            "Meter": watts(load["measured_watts"]) if load.get("metered") else "",
            "Limits": watts(load["counted_watts"]),
            "May carry": watts(load["limit_watts"]) if bounded else "",
            "Headroom": watts(load["headroom_watts"]) if bounded else "",
            "Tightened": watts(load["tightened_watts"]) if load.get("tightened_watts") else "",
        }
        yield cells, "warn" if load["pending_cut"] or load.get("tightened_watts") else ""


def _node_rows(fleet: Json) -> Iterator[_Row]:
    short = short_names(fleet["nodes"])
    for name, node in fleet["nodes"].items():
        cards, state = sentences.working_cards(node), sentences.node_state(node)
        would_watts = [card["would_watts"] for card in cards]
        cells = {
            "Node": short[name],
            "Group": (node["group"] or "-") if len(fleet["groups"]) > 1 else "",
            "State": state.text,
            "Agent": "online" if node["online"] else "silent",
            "Share": watts_text(sentences.shares_watts(node)),
            "Limit": watts_text(node["limits_watts"]),
            "Would be": watts_text(would_watts) if any(would_watts) else "",
            "Draw": watts(sentences.total(card["draw_watts"] for card in cards)),
            "Busy": _busy(cards),
            "Lending": sentences.lending_text(cards),
        }
        yield cells, state.tone or ("warn" if node["problem"] else "")


def _gpu_rows(fleet: Json) -> Iterator[_Row]:
    short = short_names(fleet["nodes"])
    for name, node in fleet["nodes"].items():
        shares_watts = sentences.shares_watts(node)
        for number, card in enumerate(sentences.numbered_cards(node)):
            read = card or {}
            throttled_by = read.get("throttled_by")
            cells = {
                "Node": short[name],
                "GPU": f"{number} (disabled)" if number in node["disabled_gpus"] else str(number),
                "Share": watts(shares_watts[number]),
                "Limit": watts(read.get("limit_watts")),
                "Would be": watts(read["would_watts"]) if read.get("would_watts") else "",
                "Draw": watts(read.get("draw_watts")),
                "Busy": _busy([card] if card else []),
                "Lending": sentences.lending_text([card] if card else []),
                "Held down by": "?" if throttled_by is None else ", ".join(throttled_by),
            }
            yield cells, "fail" if read.get("out_of_hand") else ""


def _busy(cards: Sequence[Json]) -> str:
    total = sentences.total(card["utilization_percent"] for card in cards)
    return "?" if total is None else f"{total / len(cards):.0f}%"
