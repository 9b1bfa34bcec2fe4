"""`qual run`."""

import socket
from pathlib import Path

from qual import options, settings
from qual.baseline import baseline_for
from qual.checks.network import parse_server
from qual.commands import JsonFlag
from qual.commands import run_flags as flags
from qual.commands.outcome import finish
from qual.errors import InputError
from qual.reports.files import write_report
from qual.reports.history import keep_earlier
from qual.reports.progress import Progress
from qual.run import agent, state
from qual.run.order import Run
from qual.run.recorder import Recorder
from qual.settings import Level, RunSettings
from qual.verdicts import judge
from qual.words import printable


def run(
    out: flags.Out,
    level: flags.RunLevel = Level.standard,
    duration: flags.Duration = None,
    observe: flags.Observe = False,
    name: flags.Name = None,
    profile: flags.Profile = None,
    disabled_gpus: flags.DisabledGpus = None,
    bus_ids: flags.BusIds = None,
    allow_busy: flags.AllowBusy = False,
    power_limit: flags.PowerLimit = None,
    expect_limits: flags.ExpectLimits = None,
    power_wait: flags.PowerWait = settings.POWER_WAIT_SECONDS,
    nccl: flags.Nccl = False,
    scratch: flags.Scratch = None,
    iperf_server: flags.IperfServer = None,
    reports: flags.Reports = None,
    gemm_size: flags.GemmSize = settings.FULL_GEMM_SIZE,
    buffer_mib: flags.BufferMib = settings.FULL_BUFFER_MIB,
    memory_mib: flags.MemoryMib = None,
    disk_mib: flags.DiskMib = settings.FULL_DISK_MIB,
    burn_seconds: flags.BurnSeconds = None,
    cpu_burn_seconds: flags.CpuBurnSeconds = None,
    step_seconds: flags.StepSeconds = None,
    sweep_seconds: flags.SweepSeconds = None,
    io_seconds: flags.IoSeconds = None,
    deadline_seconds: flags.DeadlineSeconds = settings.DEADLINE_SECONDS,
    host_root: flags.HostRoot = Path("/"),
    state_dir: flags.StateDir = None,
    agent_socket: flags.AgentSocket = agent.DEFAULT_SOCKET,
    as_json: JsonFlag = False,
) -> None:
    """Test this machine and write a report.

    It exits with 0 (pass or warn), 1 (fail) or 3 (incomplete).
    """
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
            node, asked, Recorder(out, progress), memory, agent.Agent(agent_socket), interruption
        )
        with qualification.catching_signals():
            seen = qualification.measure()
            seen.baseline = baseline_for(seen, out, reports)
            report = judge(seen)
            write_report(report, out)
    finish(report, out, as_json)
