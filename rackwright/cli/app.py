"""The list of subcommands."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from qual.command_line import new_program
from rackwright.cli import power
from rackwright.cli.check import check
from rackwright.cli.fit import fit
from rackwright.cli.init import init
from rackwright.cli.status import status

# Imported only when asked for, so that `rackwright power` starts quickly. Each module has a `command`.
_LAZY_MODULES = {
    "import": "import_nodes",
    "discover": "discover",
    "drift": "drift",
    "bundle": "bundle",
    "bench": "bench",
    "capacity": "capacity",
    "schedule": "schedule",
    "lab": "lab",
}


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [*super().list_commands(ctx), *_LAZY_MODULES]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _LAZY_MODULES:
            return super().get_command(ctx, cmd_name)
        command = import_module(f"rackwright.cli.{_LAZY_MODULES[cmd_name]}").command
        parent = typer.Typer(rich_markup_mode=app.rich_markup_mode)
        if isinstance(command, typer.Typer):
            parent.add_typer(command, name=cmd_name)
        else:
            parent.command(cmd_name)(command)
        return typer.main.get_group(parent).get_command(ctx, cmd_name)


app = new_program(
    "Provision, qualify and power-manage a fleet of GPU servers.", "rackwright init ~/rack", cls=_LazyGroup
)
app.command()(init)
app.command()(check)
app.command()(fit)
app.command()(status)
app.add_typer(power.app, name="power")
