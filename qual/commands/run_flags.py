"""The flags of `qual run`. Each takes its name from its parameter."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from qual import options
from qual.settings import Level


def _a_number(value: float | None) -> float | None:
    if value is not None and math.isnan(value):  # it slips through every range check
        raise typer.BadParameter("it must be a number.")
    return value


def _whole_tiles(size: int) -> int:
    if size % 64:
        raise typer.BadParameter(f"{size} is not a multiple of 64.")
    return size


def _plain(metavar: str, text: str, variable: str | None = None) -> Any:
    return typer.Option(envvar=variable, metavar=metavar, help=text)


def _seconds(variable: str, text: str, least: float = 1, most: float = options.MAX_SECONDS) -> Any:
    return typer.Option(
        envvar=variable, min=least, max=most, callback=_a_number, metavar="SECONDS", help=text
    )


def _mib(variable: str, text: str, most: int = 1 << 20) -> Any:
    return typer.Option(envvar=variable, min=1, max=most, metavar="MIB", help=text)


def _folder(variable: str, text: str) -> Any:
    return typer.Option(
        envvar=variable, exists=True, file_okay=False, resolve_path=True, metavar="DIR", help=text
    )


Out = Annotated[Path, _plain("DIR", "Where the report goes. Earlier ones are kept.")]
RunLevel = Annotated[
    Level,
    typer.Option(
        case_sensitive=False,
        metavar="quick|standard|soak",
        help="About a minute, under 5 minutes, or for --duration.",
    ),
]
Duration = Annotated[str | None, _plain("TIME", "Of a soak's load, such as 30m, 8h or 2d. Default: 1h.")]
Observe = Annotated[
    bool, typer.Option("--observe", help="Change no setting, and so skip the power sweep. Needs no root.")
]
Name = Annotated[str | None, _plain("NAME", "The node's name. Default: its host name.")]
Profile = Annotated[
    str | None, _plain("NAME|FILE", "What the node should be: built in, JSON or YAML.", "QUAL_PROFILE")
]
DisabledGpus = Annotated[
    str | None, _plain("N,N,...", "Leave these cards out, dead or alive. The node is then degraded.")
]
BusIds = Annotated[
    str | None, _plain("ID,ID,...", "Each GPU number's PCI address, so that a missing card is named.")
]
AllowBusy = Annotated[
    bool, typer.Option("--allow-busy", help="Test cards that others use too, without judging their rates.")
]

PowerLimit = Annotated[
    float | None,
    typer.Option(
        min=1,
        max=options.MAX_LIMIT_WATTS,
        callback=_a_number,
        metavar="WATTS",
        help="Hold every card at this limit for the run. Default: lower them to the profile's.",
    ),
]
ExpectLimits = Annotated[
    str | None,
    _plain("WATTS,WATTS,...", "An agent's shares, in bus order. No load above them, unless it lends more."),
]
PowerWait = Annotated[
    float,
    _seconds(
        "QUAL_POWER_WAIT_SECONDS",
        "Under a power agent: wait this long for the profile's limit, then burn at the share.",
        least=0,
        most=options.MAX_WAIT_SECONDS,
    ),
]

Nccl = Annotated[
    bool, typer.Option("--nccl", envvar="QUAL_NCCL", help="Also run an NCCL all-reduce over all cards.")
]
Scratch = Annotated[Path | None, _folder("QUAL_SCRATCH", "Test this folder's disk, on a temporary file.")]
IperfServer = Annotated[
    str | None, _plain("HOST[:PORT]", "Test the network to `iperf3 -s` there.", "QUAL_IPERF_SERVER")
]
Reports = Annotated[
    Path | None, _folder("QUAL_REPORTS", "Also judge against the fleet: each NODE/report.json in here.")
]

GemmSize = Annotated[
    int,
    typer.Option(
        envvar="QUAL_GEMM_SIZE", min=64, max=16384, callback=_whole_tiles, metavar="N", help="Matrix size."
    ),
]
BufferMib = Annotated[int, _mib("QUAL_BUFFER_MIB", "Size of each copy.", most=16384)]
MemoryMib = Annotated[
    int | None, _mib("QUAL_MEMORY_MIB", "The most of a card's memory to test. Default: all.")
]
DiskMib = Annotated[int, _mib("QUAL_DISK_MIB", "Size of the disk test's file.")]

BurnSeconds = Annotated[float | None, _seconds("QUAL_BURN_SECONDS", "The burn. Default: by level.")]
CpuBurnSeconds = Annotated[float | None, _seconds("QUAL_CPU_BURN_SECONDS", "The burn with the CPU loaded.")]
StepSeconds = Annotated[float | None, _seconds("QUAL_STEP_SECONDS", "The load steps.", least=0.2)]
SweepSeconds = Annotated[
    float | None, _seconds("QUAL_SWEEP_SECONDS", "Each load at each limit of the sweep.", least=0.2)
]
IoSeconds = Annotated[float | None, _seconds("QUAL_IO_SECONDS", "Each disk or network measurement.")]
DeadlineSeconds = Annotated[
    float, _seconds("QUAL_DEADLINE_SECONDS", "Slack for each step before a card counts as hung.")
]

HostRoot = Annotated[
    Path, _folder("QUAL_HOST_ROOT", "Where the host's sys, proc and dev are, as in a container.")
]
StateDir = Annotated[
    Path | None, _plain("DIR", "For a run's marker. Default: ~/.local/state/qual.", "QUAL_STATE_DIR")
]
AgentSocket = Annotated[Path, _plain("FILE", "Of the node's power agent, if any.", "QUAL_AGENT_SOCKET")]
