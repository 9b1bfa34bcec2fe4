"""What `qual` and `rackwright` share: their help, completion, version, and how errors end them."""

import codecs
import io
import json
import os
import signal
import sys
from typing import Annotated, Any, NoReturn

import typer

from qual.errors import RackwrightError, UnavailableError
from qual.words import printable

_EXIT_CODES = "Exit codes: 0 fine, 1 a check failed, 2 bad input, 3 could not measure."


def new_program(summary: str, example: str, **settings: Any) -> typer.Typer:
    program = typer.Typer(
        help=f"{summary}\n\nExample: {example}",
        epilog=_EXIT_CODES,
        no_args_is_help=True,
        rich_markup_mode=None,  # the boxed help shows a flag as if it took a value
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        **settings,
    )
    program.callback()(_own_options)
    return program


def run_program(program: typer.Typer, name: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("json-escape", _escaped)
        sys.stdout.reconfigure(errors="json-escape")
    try:
        try:
            program(prog_name=name)
        except SystemExit as ending:
            if isinstance(ending.__context__, BrokenPipeError):  # Typer's code for it is a failed check's
                raise ending.__context__ from None
            if sys.stdout:
                sys.stdout.flush()
            raise
    except BrokenPipeError:
        _drop_output()
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        _drop_output()
        _end(
            UnavailableError(
                f"{error.filename or name}: {error.strerror or error}. Mend that, and run again."
            )
        )
    except RackwrightError as error:
        _end(error)


def _end(error: RackwrightError) -> NoReturn:
    print(*map(printable, str(error).split("\n")), sep="\n", file=sys.stderr)
    sys.exit(error.exit_code)


def _drop_output() -> None:
    """Or Python would try to write it once more as it exits, and fail again."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _escaped(error: UnicodeError) -> tuple[str, int]:
    """For what the locale cannot show. Python's own `backslashreplace` would spoil the output of --json."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        # A node runs shipped sources, which are no distribution.
        print(next((each.version for each in metadata.distributions(name="rackwright")), "unknown"))
        raise typer.Exit


def _own_options(
    version: Annotated[
        bool,
        typer.Option("--version", is_eager=True, callback=_show_version, help="Show the version and exit."),
    ] = False,
) -> None:
    pass
