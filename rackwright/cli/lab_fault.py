"""`rackwright lab fault`: break a card of a running node, or mend it."""

from typing import Annotated

import typer

from qual.errors import InputError
from rackwright.lab import faults
from rackwright.lab.simulator.node import MAX_XIDS


def fault_command(
    name: Annotated[str, typer.Argument(metavar="NODE", help="The node, such as node01.")],
    gpu: Annotated[int, typer.Option(metavar="N", help="The card, counted from 0 in bus order.")],
    pcie_errors: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=1_000_000, help="Correctable errors on its link."),
    ] = None,
    xid: Annotated[
        list[int] | None,
        typer.Option(metavar="N", min=1, max=999, help="Log this Xid, such as 13 or 62. Repeat for more."),
    ] = None,
    link_width: Annotated[
        int | None, typer.Option(metavar="N", help="Its link trains down to 1, 2, 4 or 8 lanes.")
    ] = None,
    link_generation: Annotated[
        int | None, typer.Option(metavar="N", help="Its link reaches only this generation.")
    ] = None,
    cooling: Annotated[
        float | None, typer.Option(metavar="SHARE", help="It keeps this share of its cooling, such as 0.5.")
    ] = None,
    lost: Annotated[
        bool, typer.Option("--lost", help="It falls off the bus, and gives errors after a reboot too.")
    ] = False,
    missing: Annotated[
        bool, typer.Option("--missing", help="It falls off the bus, and is not there after a reboot.")
    ] = False,
    clear: Annotated[
        bool, typer.Option("--clear", help="Mend it. If it was dead, this power-cycles the node.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Power the node off, fit a new card, and start it.")
    ] = False,
) -> None:
    """Break a card of a running node, or mend it.

    Example: rackwright lab fault node03 --gpu 2 --pcie-errors 200
    """
    given = {"link_width": link_width, "link_generation": link_generation, "cooling": cooling}
    impairments = {key: value for key, value in given.items() if value is not None}
    breaks = bool(pcie_errors or xid or impairments or lost or missing)
    if breaks + clear + replace != 1 or (lost and missing):
        raise InputError(
            "Give faults, such as --pcie-errors 200, or else --clear, or else --replace; "
            "and only one of --lost and --missing."
        )
    if len(xid or []) > MAX_XIDS:
        raise InputError(f"--xid can be given {MAX_XIDS} times at most. Log the rest with another command.")
    place = faults.find_place(name, gpu)
    if not breaks:
        rebooted = faults.mend(place, new_card=replace)
        typer.echo(f"{place} is {'a new card' if replace else 'healthy again'}.")
        if rebooted:
            host = place.machine.host_name
            typer.echo(f"The node was power-cycled. Next: ansible-playbook site.yml --limit {host}")
        return
    faults.require_working(place)
    if impairments:
        faults.impair(place, **impairments)
    if pcie_errors:
        faults.add_link_errors(place, pcie_errors)
    if xid:
        faults.log_xids(place, xid)
    if lost or missing:
        faults.lose(place, absent_after_boot=missing)
    faults.let_the_kernel_notice(place)
    typer.echo(
        f"{place} has the fault (simulated). To mend it: rackwright lab fault {name} --gpu {gpu} --clear"
    )
