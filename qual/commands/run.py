"""`qual run`."""

import math
import socket
from pathlib import Path
from typing import Annotated, Any

import typer

from qual import options, settings
from qual.baseline import baseline_for
from qual.checks.network import parse_server
from qual.commands import JsonFlag
from qual.commands.outcome import finish
from qual.errors import InputError
from qual.measurements import Measurements
from qual.reports.files import write_report
from qual.reports.history import keep_earlier
from qual.reports.progress import Progress
from qual.run import agent, state
from qual.run.order import Run
from qual.settings import Level, RunSettings
from qual.verdicts import judge
from qual.verdicts.correctness import wrong_results
from qual.words import printable


def _a_number(value: float | None) -> float | None:
    if value is not None and math.isnan(value):  # it slips through every range check
        raise typer.BadParameter("it must be a number.")
    return value


def _whole_tiles(size: int) -> int:
    if size % 64:
        raise typer.BadParameter(f"{size} is not a multiple of 64.")
    return size


def _seconds(variable: str, text: str, least: float = 1) -> Any:
    return typer.Option(
        envvar=variable, min=least, max=options.MAX_SECONDS, callback=_a_number, metavar="SECONDS", help=text
    )


def _mib(variable: str, text: str, most: int) -> Any:
    return typer.Option(envvar=variable, min=1, max=most, metavar="MIB", help=text)


def _folder(variable: str, text: str) -> Any:
    return typer.Option(
        envvar=variable, exists=True, file_okay=False, resolve_path=True, metavar="DIR", help=text
    )


class _Recorder:
    """Saves a report before every step, so that even a power cut leaves one, and never an older pass."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder, self._progress = folder, progress
        self._wrong_cards = 0

    def tick(self, seen: Measurements) -> None:
        """A card's first wrong result is saved at once: a soak's next step can be hours away."""
        wrong_cards = sum(bool(wrong_results(gpu)) for gpu in seen.gpus)
        if wrong_cards > self._wrong_cards:
            self._wrong_cards = wrong_cards
            write_report(judge(seen), self._folder)
        self._progress.tick(seen)

    def step(self, seen: Measurements) -> None:
        write_report(judge(seen), self._folder)
        self._progress.step(seen)


def run(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes. Earlier ones are kept.")],
    level: Annotated[
        Level, typer.Option(case_sensitive=False, help="Under a minute, under 5 minutes, or for --duration.")
    ] = Level.standard,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of a soak's load, such as 30m, 8h or 2d. Default: 1h.")
    ] = None,
    observe: Annotated[
        bool, typer.Option("--observe", help="Change no setting, and so skip the power sweep. Needs no root.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="The node's name. Default: its host name.")] = None,
    profile: Annotated[
        str | None,
        typer.Option(
            envvar="QUAL_PROFILE",
            metavar="NAME|FILE",
            help="What the node should be: built in, JSON or YAML.",
        ),
    ] = None,
    disabled_gpus: Annotated[
        str | None,
        typer.Option(
            metavar="N,N,...", help="Leave these cards out, dead or alive. The node is then degraded."
        ),
    ] = None,
    bus_ids: Annotated[
        str | None,
        typer.Option(
            metavar="ID,ID,...", help="Each GPU number's PCI address, so that a missing card is named."
        ),
    ] = None,
    power_limit: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=options.MAX_LIMIT_WATTS,
            callback=_a_number,
            metavar="WATTS",
            help="Hold every card at this limit for the run. Default: lower them to the profile's.",
        ),
    ] = None,
    expect_limits: Annotated[
        str | None,
        typer.Option(
            metavar="W,W,...",
            help="An agent's shares, in bus order. No load above them, unless it lends more.",
        ),
    ] = None,
    power_wait: Annotated[
        float,
        typer.Option(
            envvar="QUAL_POWER_WAIT_SECONDS",
            min=0,
            max=options.MAX_WAIT_SECONDS,
            callback=_a_number,
            metavar="SECONDS",
            help="Under a power agent: wait this long for the profile's limit, then burn at the share.",
        ),
    ] = settings.POWER_WAIT_SECONDS,
    allow_busy: Annotated[
        bool,
        typer.Option("--allow-busy", help="Test cards that others use too, without judging their rates."),
    ] = False,
    nccl: Annotated[
        bool, typer.Option("--nccl", envvar="QUAL_NCCL", help="Also run an NCCL all-reduce over all cards.")
    ] = False,
    scratch: Annotated[
        Path | None, _folder("QUAL_SCRATCH", "Test this folder's disk, on a temporary file.")
    ] = None,
    iperf_server: Annotated[
        str | None,
        typer.Option(
            envvar="QUAL_IPERF_SERVER", metavar="HOST[:PORT]", help="Test the network to `iperf3 -s` there."
        ),
    ] = None,
    fleet: Annotated[
        Path | None, _folder("QUAL_FLEET", "Also judge against the NODE/report.json in here.")
    ] = None,
    gemm_size: Annotated[
        int,
        typer.Option(envvar="QUAL_GEMM_SIZE", min=64, max=16384, callback=_whole_tiles, help="Matrix size."),
    ] = settings.FULL_GEMM_SIZE,
    buffer_mib: Annotated[
        int, _mib("QUAL_BUFFER_MIB", "Size of each copy.", 16384)
    ] = settings.FULL_BUFFER_MIB,
    memory_mib: Annotated[
        int | None, _mib("QUAL_MEMORY_MIB", "The most of a card's memory to test. Default: all.", 1 << 20)
    ] = None,
    disk_mib: Annotated[
        int, _mib("QUAL_DISK_MIB", "Size of the disk test's file.", 1 << 20)
    ] = settings.FULL_DISK_MIB,
    burn_seconds: Annotated[
        float | None, _seconds("QUAL_BURN_SECONDS", "The burn. Default: by level.")
    ] = None,
    cpu_burn_seconds: Annotated[
        float | None, _seconds("QUAL_CPU_BURN_SECONDS", "The burn with the CPU loaded.")
    ] = None,
    step_seconds: Annotated[float | None, _seconds("QUAL_STEP_SECONDS", "The load steps.", 0.2)] = None,
    sweep_seconds: Annotated[
        float | None, _seconds("QUAL_SWEEP_SECONDS", "Each load at each limit of the sweep.", 0.2)
    ] = None,
    io_seconds: Annotated[
        float | None, _seconds("QUAL_IO_SECONDS", "Each disk or network measurement.")
    ] = None,
    deadline_seconds: Annotated[
        float, _seconds("QUAL_DEADLINE_SECONDS", "Slack for each step before a card counts as hung.")
    ] = 60,
    host_root: Annotated[
        Path, _folder("QUAL_HOST_ROOT", "Where the host's sys, proc and dev are, as in a container.")
    ] = Path("/"),
    state_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="QUAL_STATE_DIR", metavar="DIR", help="For a run's marker. Default: ~/.local/state/qual."
        ),
    ] = None,
    agent_socket: Annotated[
        Path,
        typer.Option(envvar="QUAL_AGENT_SOCKET", metavar="FILE", help="Of the node's power agent, if any."),
    ] = agent.DEFAULT_SOCKET,
    as_json: JsonFlag = False,
) -> None:
    """Test this machine and write a report. Exits with 0 (pass, warn), 1 (fail) or 3 (incomplete)."""
    if power_limit is not None and (observe or expect_limits is not None):
        other = "--observe" if observe else "--expect-limits"
        raise InputError(f"--power-limit sets a limit, and {other} says to set none. Leave one of them out.")
    if iperf_server is not None:
        parse_server(iperf_server)
    effort = settings.EFFORTS[level]
    if duration is not None:
        if level is not Level.soak:
            raise InputError("--duration is the length of a soak. Add --level soak.")
        effort = effort.lasting(options.read_duration_seconds(duration))
        burn_seconds = cpu_burn_seconds = step_seconds = None
    asked = RunSettings(
        level=level,
        duration_seconds=None if duration is None else effort.load_seconds,
        observe=observe,
        allow_busy=allow_busy,
        profile=None if profile is None else options.read_profile(profile),
        power_limit_watts=power_limit,
        expected_limits_watts=None if expect_limits is None else options.read_limits_watts(expect_limits),
        power_wait_seconds=power_wait,
        gemm_size=gemm_size,
        buffer_mib=buffer_mib,
        memory_mib=memory_mib,
        disk_mib=disk_mib,
        burn_seconds=burn_seconds or effort.burn_seconds,
        cpu_burn_seconds=cpu_burn_seconds or effort.cpu_burn_seconds,
        step_seconds=step_seconds or effort.step_seconds,
        sweep_seconds=sweep_seconds or effort.sweep_seconds,
        io_seconds=io_seconds or effort.io_seconds,
        deadline_seconds=deadline_seconds,
        nccl=nccl,
        scratch=scratch,
        iperf_server=iperf_server,
        host_root=host_root,
    )
    if bus_ids is not None:
        asked = asked.model_copy(update={"bus_ids": options.read_bus_ids(bus_ids, asked.profile)})
    if disabled_gpus is not None:
        numbers = options.read_disabled_gpus(disabled_gpus, asked.gpu_count)
        asked = asked.model_copy(update={"disabled_gpus": numbers})
    node = printable(name or socket.gethostname())
    with state.State(state_dir or state.default_folder()) as memory, Progress() as progress:
        interruption = memory.interruption(out)
        keep_earlier(out)
        qualification = Run(
            node, asked, _Recorder(out, progress), memory, agent.Agent(agent_socket), interruption
        )
        with qualification.catching_signals():
            seen = qualification.measure()
            seen.baseline = baseline_for(seen, out, fleet)
            report = judge(seen)
            write_report(report, out)
    finish(report, out, as_json)
