"""The `rackwright` command."""

import sys

from qual.errors import RackwrightError


def main() -> None:
    # Imported here, so that importing one command does not import them all.
    from rackwright.cli.app import app

    try:
        app(prog_name="rackwright")
    except RackwrightError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
