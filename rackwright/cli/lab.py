"""`rackwright lab`: a simulated fleet on this machine."""

import functools
import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rackwright.cli.lab_exec import exec_command
from rackwright.cli.lab_fault import fault_command
from rackwright.lab import access, default_inventory, layout, lifecycle
from rackwright.lab.machine import Arrival, Driver, Kernel, find_machine
from rackwright.lab.simulator.node import read_node_file

command = typer.Typer(
    help="A simulated fleet on this machine.\n\nExample: rackwright lab up", no_args_is_help=True
)

_Name = Annotated[str, typer.Argument(metavar="NODE", help="The machine, such as node01.")]


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


_Switch = Annotated[Switch, typer.Argument(help="The state to put it in.")]


@command.command()
def up(
    node: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A node file. Repeat it, in place of the three default nodes."),
    ] = None,
    inventory: Annotated[
        Path, typer.Option("--inventory", "-i", metavar="DIR", help="A new folder for the lab's inventory.")
    ] = Path(".lab"),
    replace: Annotated[bool, typer.Option("--replace", help="Remove a lab that is up, first.")] = False,
    debian_mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the base image comes from.")
    ] = None,
) -> None:
    """Start a control node and three bare GPU nodes, as root.

    Until `lab down`, they are the default inventory of this folder's ansible.cfg.

    Example: rackwright lab up
    """
    nodes = {
        f"node{number:02}": Arrival(hardware=read_node_file(file))
        for number, file in enumerate(node or [], 1)
    }
    if replace:
        lifecycle.down()
    say = functools.partial(typer.echo, err=True)
    lab = lifecycle.up(nodes or lifecycle.default_nodes(), inventory, say, debian_mirror)
    typer.echo(f"The lab is up, and every GPU in it is simulated. Inventory: {lab.inventory}")
    if lab.inventory.parent == Path.cwd() and default_inventory.lend(lab.inventory):
        typer.echo(
            "Commands in this folder use it until `rackwright lab down`.\nNext: ansible-playbook site.yml"
        )
    else:
        typer.echo(f"Next: ansible-playbook -i {shlex.quote(str(inventory))} rackwright.fleet.site")


@command.command()
def add(
    name: _Name,
    node: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A node file; else four healthy RTX 4090s.")
    ] = None,
    kernel: Annotated[Kernel, typer.Option(help="It arrives on 6.8 (ga) or 7.0 (hwe).")] = Kernel.GA,
    driver: Annotated[Driver, typer.Option(help="Whose packages of the driver it has.")] = Driver.NONE,
    secure_boot: Annotated[bool, typer.Option("--secure-boot", help="On, with no key enrolled.")] = False,
) -> None:
    """Boot one more node, and add it to the lab's inventory.

    Example: rackwright lab add node04
    """
    hardware = read_node_file(node) if node else lifecycle.reference_node()
    lifecycle.add({name: Arrival(hardware=hardware, kernel=kernel, driver=driver, secure_boot=secure_boot)})
    typer.echo(f"{name} is up and in the inventory. Next: ansible-playbook site.yml")


@command.command()
def power(switch: _Switch, name: _Name) -> None:
    """Cut a machine's power, or restore it.

    Example: rackwright lab power off node02
    """
    (lifecycle.switch_on if switch is Switch.ON else lifecycle.switch_off)(name)


@command.command()
def link(switch: _Switch, name: _Name) -> None:
    """Cut a machine off from the network, or connect it.

    Example: rackwright lab link off node02
    """
    lifecycle.switch_link(name, on=switch is Switch.ON)


@command.command()
def load(
    switch: _Switch,
    name: _Name,
    gpu: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Only this card. Repeat it for more.")
    ] = None,
) -> None:
    """Load a node's cards to their limits, or let them idle.

    It takes no CPU.

    Example: rackwright lab load on node01
    """
    lifecycle.switch_load(name, on=switch is Switch.ON, gpus=gpu or ())


@command.command()
def ssh(
    name: _Name,
    command: Annotated[list[str] | None, typer.Argument(help="What to run; else a shell.")] = None,
) -> None:
    """Log in to a machine.

    Example: rackwright lab ssh node01 -- nvidia-smi
    """
    lifecycle.running_lab()
    os.execvp("ssh", [*access.ssh_command(find_machine(name)), "--", *(command or [])])


@command.command()
def down() -> None:
    """Remove the lab and its inventory, even after a crash.

    Example: rackwright lab down
    """
    lifecycle.down()
    typer.echo("The lab is down.")
    if any(Path("reports").glob(pattern := layout.host_name("*"))):
        typer.echo(f"Its reports are still here. Before you add real nodes: rm -r reports/{pattern}")


command.command("fault")(fault_command)
command.command("exec")(exec_command)
