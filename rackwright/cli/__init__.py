"""The `rackwright` command."""


def main() -> None:
    # Imported here, so that importing one command does not import them all.
    from qual.command_line import run_program
    from rackwright.cli.app import app

    run_program(app, "rackwright")
