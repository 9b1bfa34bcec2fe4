"""One module for each command of `qual`."""

from typing import Annotated

import typer

JsonFlag = Annotated[
    bool, typer.Option("--json", help="Print one JSON object and nothing else; after an error, nothing.")
]
