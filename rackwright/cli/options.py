"""Options that several commands share."""

from typing import Annotated, Any

import typer

from qual.errors import InputError

InventoryOption = Annotated[
    list[str] | None,
    typer.Option(
        "--inventory",
        "-i",
        metavar="INVENTORY",
        help="An inventory file or folder; may be repeated. Default: the one that Ansible is set to use.",
    ),
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one JSON object and nothing else; after an error, nothing.")
]


def check_range(flag: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:  # NaN too, which Typer's `min` and `max` let through
        raise InputError(f"{flag} is {value}. Give a number from {least:,} to {most:,}.")


def number_option(flag: str, metavar: str, least: float, most: float, text: str) -> Any:
    def checked(value: float | None) -> float | None:
        check_range(flag, value, least, most)
        return value

    return typer.Option(flag, metavar=metavar, callback=checked, help=text)
