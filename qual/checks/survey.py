"""What is in the machine and who is using it, before anything is loaded or set."""

from qual.checks.telemetry import optional, optional_link
from qual.hardware.nvml import ErrorKind, Gpu, Nvml, NvmlError, in_bus_order
from qual.measurements import FAULT_CURE, GpuMeasurements, Problem, Process, Survey
from qual.threads import run_each


def nvml_problem(error: NvmlError) -> Problem:
    if error.kind is ErrorKind.lost:
        return Problem(kind="lost", cause="the card fell off the bus or needs a reset", cure=error.cure)
    return Problem(kind="unavailable", cause=error.cause, cure=error.cure)


def _processes(gpu: Gpu) -> list[Process]:
    return [
        Process(
            description=str(process),
            used_mib=None if process.used_bytes is None else process.used_bytes >> 20,
            compute=process.compute,
        )
        for process in gpu.processes()
    ]


def _describe(nvml: Nvml, index: int, card: GpuMeasurements) -> None:
    try:
        gpu = nvml.by_index(index)
        card.uuid, card.bus_id, card.name, card.pci_id = gpu.uuid, gpu.bus_id, gpu.name, gpu.pci_id
        card.vbios_version = optional(gpu.vbios_version)
        if memory := optional(gpu.memory_bytes):
            card.memory_used_mib, card.memory_mib = memory[0] >> 20, memory[1] >> 20
        card.processes = optional(lambda: _processes(gpu))
        card.max_link = optional_link(gpu.max_link)
        card.default_limit_watts = optional(gpu.default_limit_watts)
        card.limit_range_watts = optional(gpu.limit_range_watts)
        card.limit_before_watts = optional(gpu.power_limit_watts)
        card.limit_watts = optional(gpu.enforced_limit_watts)
    except NvmlError as error:
        card.problems.append(nvml_problem(error))


def survey(nvml: Nvml, patience_seconds: float) -> Survey:
    cards = [GpuMeasurements() for _ in range(nvml.count())]
    answered = run_each(_describe, [(nvml, *slot) for slot in enumerate(cards)], patience_seconds)
    for card, in_time in zip(cards, answered, strict=True):
        if not in_time:
            cause = f"NVML gave no answer within {patience_seconds:g} s"
            card.problems.append(Problem(kind="hang", cause=cause, cure=FAULT_CURE))
    cards = in_bus_order(cards, lambda card: card.bus_id)
    for index, card in enumerate(cards):
        card.index = index
        for problem in card.problems:
            problem.step = "survey"
    return Survey(driver_version=nvml.driver_version(), cuda_version=nvml.cuda_version(), gpus=cards)
