"""Whether the work was done at all: no card passes on work that it did not do."""

import math
from collections.abc import Iterator

from qual import plan
from qual.catalog import pci_ids_of
from qual.logs.lines import same_device
from qual.measurements import BUSY_CURE, STEP_TITLES, GpuMeasurements, Load, LoadStep, Measurements, Problem
from qual.report import Finding, Verdict, finding, names
from qual.settings import FULL_GEMM_SIZE, RunSettings
from qual.verdicts.conditions import limit_cure
from qual.words import counted

# Of a burn at the full size. Smaller products take less time than it takes to queue them.
MIN_VERIFIED_SHARE = 0.5

_CARD_FAULTS = ("error", "lost", "hang")
_CPU_WRONG_RESULT_EXIT_CODE = 2
_RUN_AGAIN = "Run again."


def minimum_products(seconds: float) -> int:
    """Verified products that a burn of this length needs. An RTX 4090 does about 140 a second."""
    return max(16, math.ceil(seconds))


def _verified_seconds(load: Load, gemm_size: int) -> float:
    """The card's time on products that were verified."""
    return load.products_compared * 2 * gemm_size**3 / (load.tflops * 1e12) if load.tflops else 0


def judge_problem(problem: Problem, gpu: GpuMeasurements | None) -> Finding:
    """With no card to blame, even a hang only means that nothing could be measured."""
    verdict = Verdict.FAIL if gpu and problem.kind in _CARD_FAULTS else Verdict.INCOMPLETE
    check = problem.kind if problem.kind in ("busy", "lost", "hang") else problem.step
    message = f"{problem.cause} (seen in {STEP_TITLES.get(problem.step, problem.step)})"
    return finding(verdict, check, gpu, message, problem.cure)


def _fell_off_the_bus(gpu: GpuMeasurements, seen: Measurements) -> bool:
    """During the run."""
    events = seen.kernel_log.during if seen.kernel_log else []
    return any(problem.kind == "lost" and problem.step != "survey" for problem in gpu.problems) or any(
        event.off_the_bus and same_device(event.bus_id, gpu.bus_id) for event in events
    )


def judge_problems(gpu: GpuMeasurements, seen: Measurements) -> Iterator[Finding]:
    lost = [each for each in seen.gpus if _fell_off_the_bus(each, seen)]
    for problem in gpu.problems:
        usual = judge_problem(problem, gpu)
        if problem.step == "restore":
            if not gpu.needs_a_restart:  # which resets its limit
                message = f"its limit could not be put back: {problem.cause}"
                yield finding(Verdict.WARN, "limit", gpu, message, limit_cure(gpu, gpu.limit_before_watts))
        elif problem.kind in ("error", "hang") and lost and not _fell_off_the_bus(gpu, seen):
            # Losing one card can stop the driver for all of them.
            message = f"{problem.cause}, which may come of losing {names(lost)}"
            action = "Repair or remove that card, restart the node, and run again."
            yield finding(Verdict.INCOMPLETE, usual.check, gpu, message, action)
        else:
            yield usual


def judge_node(seen: Measurements) -> Iterator[Finding]:
    for problem in seen.problems:
        yield judge_problem(problem, None)
    if seen.unfinished_step and not any(problem.step == seen.unfinished_step for problem in seen.problems):
        how = f"was stopped by {seen.stopped_by}" if seen.stopped_by else "is still going, or died,"
        message = f"the run {how} during {STEP_TITLES.get(seen.unfinished_step, seen.unfinished_step)}"
        action = (
            _RUN_AGAIN if seen.stopped_by else "If the node lost power here, check its supplies. Run again."
        )
        yield finding(Verdict.INCOMPLETE, "run", None, message, action)
    if seen.driver_version is not None:
        yield from _judge_count(seen)
    yield from _judge_cpu_load(seen)


def _judge_count(seen: Measurements) -> Iterator[Finding]:
    profile, count = seen.settings.profile, len(seen.gpus)
    if profile and count != profile.gpu_count:
        message = f"the driver sees {counted(count, 'GPU')}, and the profile has {profile.gpu_count}"
        if count < profile.gpu_count and (unseen := plan.unseen_bus_ids(seen)):
            message += f"; the bus also has {', '.join(unseen)}"
        action = (
            "Compare with lspci -d 10de:. Reseat a missing card and its power cables, or correct the profile."
        )
        yield finding(Verdict.FAIL, "gpu_count", None, message, action)
    elif count == 0:
        action = "Compare with lspci -d 10de:. In a container, pass the GPUs in."
        yield finding(Verdict.INCOMPLETE, "gpu_count", None, "the driver sees no GPU", action)


def _judge_cpu_load(seen: Measurements) -> Iterator[Finding]:
    cpu = seen.cpu_load
    if cpu is None:
        if any("cpu_burn" in gpu.loads for gpu in seen.gpus) and not seen.unfinished_step:
            yield finding(Verdict.INCOMPLETE, "cpu", None, "the CPU load left no result", _RUN_AGAIN)
    elif cpu.exit_code == _CPU_WRONG_RESULT_EXIT_CODE:
        message = f"the CPU load ({cpu.tool}) failed its own verification: {cpu.output or 'no output'}"
        yield finding(
            Verdict.FAIL, "cpu", None, message, "Check the CPU's cooling, and turn off any overclock."
        )
    elif cpu.exit_code != 0:
        how = "did not end in time" if cpu.exit_code is None else f"ended with code {cpu.exit_code}"
        message = f"the CPU load ({cpu.tool}) {how}: {cpu.output or 'no output'}"
        yield finding(Verdict.INCOMPLETE, "cpu", None, message, "Check that it runs by hand, then run again.")


def judge_model(gpu: GpuMeasurements, settings: RunSettings) -> Iterator[Finding]:
    """By PCI ID: a look-alike can carry the same name."""
    if not (settings.profile and gpu.pci_id):
        return
    key = settings.profile.gpu
    if (wanted := pci_ids_of(key)) and gpu.pci_id not in wanted:
        message = f"it is {gpu.name} (PCI ID {gpu.pci_id}), and the profile has {key} ({' or '.join(wanted)})"
        yield finding(
            Verdict.FAIL, "model", gpu, message, "Fit the right card, or correct `gpu` in the profile."
        )


def judge_users(gpu: GpuMeasurements, settings: RunSettings) -> Iterator[Finding]:
    if users := ", ".join(plan.other_users(gpu)):
        if settings.allow_busy:
            message = f"tested beside {users}, so its rates were not judged"
            yield finding(Verdict.WARN, "busy", gpu, message, "Run again when the card is free.")
        else:
            message = f"in use by {users}, so it was not tested"
            yield finding(Verdict.INCOMPLETE, "busy", gpu, message, BUSY_CURE)


def _missing_load(gpu: GpuMeasurements, step: LoadStep, seconds: float, gemm_size: int) -> Iterator[str]:
    load, needed, title = gpu.loads.get(step), minimum_products(seconds), STEP_TITLES[step]
    if not load or not load.tflops or load.seconds < seconds - 0.001:
        yield title
    elif load.products_compared < needed:
        yield f"{title} ({load.products_compared} products verified, {needed} needed)"
    elif step != "gemm":
        share = _verified_seconds(load, gemm_size) / seconds
        if share < MIN_VERIFIED_SHARE and gemm_size >= FULL_GEMM_SIZE and not plan.other_users(gpu):
            yield f"{title} (verified work filled {share:.0%} of it, {MIN_VERIFIED_SHARE:.0%} needed)"
        if not any(sample.step == step for sample in gpu.samples):
            yield f"telemetry from {title}"


def _missing_work(gpu: GpuMeasurements, seen: Measurements) -> Iterator[str]:
    settings = seen.settings
    if not (gpu.reference and gpu.reference.values_checked):
        yield "the check against NumPy"
    yield from _missing_load(gpu, "gemm", settings.gemm_seconds, settings.gemm_size)
    yield from _missing_load(gpu, "burn", settings.burn_seconds, settings.gemm_size)
    yield from _missing_load(gpu, "cpu_burn", settings.cpu_burn_seconds, settings.gemm_size)
    for path in ("on_card", "host_to_card", "card_to_host"):
        copy = gpu.copies.get(path)
        if not copy or not copy.gb_per_second or copy.words_checked * 8 < settings.buffer_bytes:
            yield STEP_TITLES[path]
    steps = gpu.loads.get("steps")
    if not steps or (steps.bursts or 0) < len(plan.bursts(settings.step_seconds)):
        yield STEP_TITLES["steps"]
    if not (gpu.memory and gpu.memory.words_checked):
        yield STEP_TITLES["memory"]
    peers = [copy for copy in seen.peer_copies if gpu.index in (copy.source, copy.destination)]
    verified = any(copy.result and copy.result.words_checked * 8 >= settings.buffer_bytes for copy in peers)
    had_a_peer = any(
        other is not gpu and other.memory and not other.problems and plan.copied_intact(other)
        for other in seen.gpus
    )
    if had_a_peer and not verified:
        yield STEP_TITLES["peer_copy"]


def judge_minimum_work(gpu: GpuMeasurements, seen: Measurements) -> Iterator[Finding]:
    if missing := list(_missing_work(gpu, seen)):
        message = f"a pass still needs {', '.join(missing)}" if gpu.reference else "it was not tested"
        yield finding(
            Verdict.INCOMPLETE, "minimum_work", gpu, message, "Clear any other finding, and run again."
        )
