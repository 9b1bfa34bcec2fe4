"""From measurements to a report, by pure functions: a stored run can be judged again."""

from qual.measurements import GpuMeasurements, Measurements
from qual.report import Finding, GpuReport, Rate, Report, Verdict, worst
from qual.verdicts import (
    all_reduce,
    borrowing,
    completion,
    conditions,
    configuration,
    correctness,
    degraded,
    disks,
    ecc,
    interruption,
    kernel_log,
    memory,
    network,
    pcie,
    rates,
    readings,
    remarks,
    sweep,
    throttling,
)

_JUDGES = (
    completion.judge_node,
    conditions.judge_limit_count,
    correctness.judge_peer_copies,
    memory.judge,
    borrowing.judge,
    sweep.judge,
    kernel_log.judge,
    pcie.judge,
    ecc.judge,
    all_reduce.judge,
    configuration.judge,
    disks.judge,
    network.judge,
    interruption.judge,
)
_NOTES = (
    borrowing.notes,
    remarks.notes,
    kernel_log.notes,
    pcie.notes,
    ecc.notes,
    all_reduce.notes,
    disks.notes,
)
_GAPS = (
    remarks.not_judged,
    rates.not_judged,
    memory.not_judged,
    sweep.not_judged,
    kernel_log.not_judged,
    pcie.not_judged,
    ecc.not_judged,
    all_reduce.not_judged,
    configuration.not_judged,
    disks.not_judged,
    network.not_judged,
)


def _judge_card(gpu: GpuMeasurements, its_rates: dict[str, Rate], seen: Measurements) -> list[Finding]:
    return [
        *completion.judge_problems(gpu, seen),
        *completion.judge_model(gpu, seen.settings),
        *completion.judge_users(gpu, seen.settings),
        *correctness.judge_results(gpu),
        *conditions.judge_limit_before_load(gpu, seen),
        *conditions.judge_limit_under_load(gpu, seen),
        *throttling.judge_throttling(gpu),
        *conditions.judge_link(gpu, seen.settings),
        *rates.judge_rates(gpu, its_rates, seen.settings),
    ]


def _summary(
    gpu: GpuMeasurements, verdict: Verdict, its_rates: dict[str, Rate], seen: Measurements
) -> GpuReport:
    link = readings.link_under_load(gpu)
    counts = [load.products_compared for load in gpu.all_loads if load.counts_add_up]
    burnt = readings.limits_in(gpu, "burn") if seen.agent_installed else None
    return GpuReport(
        index=gpu.index,
        uuid=gpu.uuid,
        bus_id=gpu.bus_id,
        name=gpu.name,
        verdict=verdict,
        limit_watts=burnt.lowest_watts if burnt else gpu.limit_watts,
        rates=its_rates,
        products_verified=sum(counts) if counts else None,
        link_under_load=str(link) if link else None,
        max_temperature_celsius=readings.max_temperature_celsius(gpu),
        burn_power_watts=readings.burn_power_watts(gpu),
        slot=gpu.slot,
        memory_coverage=memory.coverage(gpu),
        limit_cost=sweep.limit_cost(gpu, seen.settings),
        disabled=gpu.disabled,
    )


def judge(seen: Measurements) -> Report:
    findings = [
        *correctness.judge_agreement(seen.gpus),
        *(each for judge_part in _JUDGES for each in judge_part(seen)),
    ]
    findings = [*degraded.of_enabled_cards(findings, seen), *degraded.judge(seen)]
    gpus = []
    for gpu in seen.gpus:
        if gpu.disabled:
            gpus.append(_summary(gpu, Verdict.INCOMPLETE, {}, seen))
            continue
        its_rates = rates.rates_of(gpu, seen)
        findings += _judge_card(gpu, its_rates, seen)
        # Work that is missing for a reason already given needs no finding of its own.
        if worst(f.verdict for f in findings if f.gpu == gpu.index) in (Verdict.PASS, Verdict.WARN):
            findings += completion.judge_minimum_work(gpu, seen)
        gpus.append(_summary(gpu, worst(f.verdict for f in findings if f.gpu == gpu.index), its_rates, seen))
    findings.sort(key=lambda each: (-each.verdict.severity, -1 if each.gpu is None else each.gpu))
    verdict = worst(each.verdict for each in findings)
    return Report(
        node=seen.node,
        verdict=verdict if gpus or findings else Verdict.INCOMPLETE,
        degraded=any(gpu.disabled for gpu in seen.gpus),
        simulated=any(gpu.simulated for gpu in seen.gpus),
        driver_version=seen.driver_version,
        gpus=gpus,
        findings=degraded.with_the_way_on(findings, seen),
        notes=[note for notes in _NOTES for note in notes(seen)],
        not_judged=[gap for gaps in _GAPS for gap in gaps(seen)],
        measurements=seen,
    )
