"""The sentences of a report, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Iterator

from qual.reports.templating import figure
from qual.words import counted
from rackwright.capacity.model.replica import Basis
from rackwright.capacity.simulation.load import Peaks
from rackwright.capacity.study.judging import TAIL
from rackwright.capacity.study.measuring import GPUS, TOKENS, value_of
from rackwright.capacity.study.report import (
    JUDGED_PEAKS,
    LARGER_FLEETS,
    Case,
    Change,
    Fleet,
    Holding,
    Judgement,
    Plan,
    Report,
    Served,
    ServedModel,
    Size,
)
from rackwright.words import listing

LOADS: dict[Peaks, str] = {
    "uneven": "on uneven load",
    "coinciding": "when peaks coincide",
    "constant": "with every node always at its peak",
}
CONTROLS: dict[Fleet, str] = {"uniform": "a uniform limit", "dynamic": "dynamic control"}
LEGEND = (
    "Changes are from the static fleet, with 95% intervals. "
    'A verdict with "?" is within noise: its interval straddles the goal, or the run is too short for one.'
)
_MEASURES = {
    GPUS: "GPUs",
    TOKENS: "output tokens/s",
    "ttft_ms": "time to first token",
    "tpot_ms": "time per token",
    "e2e_ms": "end-to-end time",
}


def measure_text(measure: str) -> str:
    field, _, percentile = measure.partition(".")
    return f"{percentile.upper()} {_MEASURES[field]}".strip()


def limits_text(plan: Plan) -> str:
    return " to ".join(map(str, dict.fromkeys(plan.limits_watts))) + " W"


def hours_text(hours: float) -> str:
    return f"{hours:.3g} h" if hours >= 1 else f"{60 * hours:.0f} min"


def value_text(served: Served, measure: str) -> str:
    value = value_of(served, measure)
    if value is None or "_ms" not in measure:
        return figure(value)
    return f"{value / 1000:,.2f} s" if value >= 999.5 else f"{value:.3g} ms"


def change_text(change: Change | None) -> str:
    if change is None:
        return "not measured"
    if change.low_percent is None or change.high_percent is None:
        return f"{change.percent:+.1f}% (no interval)"
    if change.low_percent == change.high_percent:
        return f"{change.percent:+.1f}%"
    return f"{change.percent:+.1f}% ({change.low_percent:+.1f} to {change.high_percent:+.1f})"


def goal_text(judgement: Judgement) -> str:
    return f"{judgement.bound} {judgement.goal_percent:+g}%"


def verdict_text(judgement: Judgement) -> str:
    return judgement.verdict + "?" * (judgement.within_noise and judgement.change is not None)


def holding_text(holding: Holding) -> str:
    if holding.closest.change is None:
        return "not measured"
    return ("held" if holding.held else "broke") + "?" * holding.within_noise


def finding_text(judgement: Judgement) -> str:
    return f"{measure_text(judgement.measure)} {change_text(judgement.change)} {LOADS[judgement.peaks]}"


def main_size(report: Report) -> Size:
    return next(size for size in report.growth.sizes if size.nodes == len(report.fleets["dynamic"].nodes))


def headline(report: Report) -> str:
    static, larger = report.fleets["static"], report.fleets["dynamic"]
    nodes, limit = counted(len(larger.nodes), "node"), limits_text(static)
    if report.exceeded:
        return f"No: a limit was exceeded: {listing(report.exceeded, 3)}."
    if len(larger.nodes) <= len(static.nodes):
        most = report.growth.most_at_full_limit
        return f"Yes, at no cost: {nodes} can run at the full {limit}, and the most that can is {most}."
    fits = (
        f"{nodes} fit, {len(larger.nodes) - len(static.nodes)} more than the "
        f"{len(static.nodes)} that {limit} allows"
    )
    holding = main_size(report).holding
    return _latency_headline(fits, holding["uniform"], holding["dynamic"])


def _latency_headline(fits: str, uniform: Holding, dynamic: Holding) -> str:
    """Dynamic control gets no credit for what a uniform limit does as well."""
    if dynamic.closest.change is None:
        return f"Unknown: {fits}, but the runs gave no {measure_text(dynamic.closest.measure)} to judge."
    if dynamic.closest.change.low_percent is None:
        return f"Too short to call: {fits}, but the runs gave no intervals. Use more --hours."
    if uniform.surely_held:
        return (
            f"Yes: {fits}, and a uniform limit alone keeps the latency goals. "
            f"Dynamic control {_kept('them', dynamic)}."
        )
    also = f" A uniform limit {_kept('them', uniform)}." if uniform.held else ""
    if dynamic.surely_held:
        return f"Yes: {fits}, and dynamic control keeps the latency goals.{also}"
    if dynamic.within_noise or uniform.held:
        found = _kept("the latency goals", dynamic)
        return f"Too close to call: {fits}. Dynamic control {found}.{also} Use more --hours."
    return f"Only at a cost: {fits}, but even dynamic control misses the latency goals."


def _kept(goals: str, holding: Holding) -> str:
    return f"{'kept' if holding.held else 'missed'} {goals}{', within noise' * holding.within_noise}"


def answer(report: Report) -> Iterator[str]:
    """What follows the headline."""
    if len(report.fleets["dynamic"].nodes) > len(report.fleets["static"].nodes):
        yield from _gain_and_cost(report)
    yield largest_text(report)


def _gain_and_cost(report: Report) -> Iterator[str]:
    for peaks in JUDGED_PEAKS:
        yield _case_text(report.cases[peaks], limits_text(report.fleets["uniform"]))
    verdicts = Counter(
        each.verdict + " within noise" * (each.within_noise and each.change is not None)
        for each in report.judgements
        if each.fleet == "dynamic"
    )
    counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
    yield f"Goals of dynamic control: {counts}.{'' if report.exceeded else ' No limit was exceeded.'}"


def _case_text(case: Case, uniform_limit: str) -> str:
    static, dynamic = case.fleets["static"], case.fleets["dynamic"]
    changes, uniform_changes = dynamic.against["static"], case.fleets["uniform"].against["static"]
    typical = [each for each in changes if each.endswith(("p50", "p75"))]
    worst = sorted(typical, key=lambda each: changes[each].percent)[-1:]
    found = (
        f"{measure_text(each)} {_brief(changes.get(each))} "
        f"({value_text(static, each)} to {value_text(dynamic, each)})"
        for each in (TOKENS, *worst, TAIL)
    )
    uniform = ", ".join(_brief(uniform_changes.get(each)) for each in (TOKENS, *worst, TAIL))
    return f"{LOADS[case.peaks].capitalize()}: {', '.join(found)}. With a uniform {uniform_limit}: {uniform}."


def _brief(change: Change | None) -> str:
    return f"{change.percent:+.1f}%" if change else "not measured"


def largest_text(report: Report) -> str:
    parts = []
    for fleet in LARGER_FLEETS:
        largest = report.growth.largest[fleet]
        remarks = ["within noise"] * largest.within_noise
        broken = [each.holding[fleet] for each in report.growth.sizes if each.nodes == largest.broke_at_nodes]
        if broken:
            remarks.append(f"{largest.broke_at_nodes} broke" + ", within noise" * broken[0].within_noise)
        elif largest.nodes < report.growth.most_at_floors:
            remarks.append("no more were tried")
        remark = f" ({'; '.join(remarks)})" if remarks else ""
        parts.append(f"{counted(largest.nodes, 'node')} under {CONTROLS[fleet]}{remark}")
    cut_short = "" if report.complete else " The search was interrupted."
    return (
        f"The largest fleet that held: {', '.join(parts)}. "
        f"The cards' floors allow {report.growth.most_at_floors}.{cut_short}"
    )


def wiring_text(report: Report) -> str:
    wiring, simulated_watts = report.wiring, main_size(report).uniform_watts
    if not wiring.nodes:
        return "No node is added."
    if not any(each.feeds for each in wiring.nodes.values()):
        return "No circuit is declared, so there are no phases to balance: only the budget counts."
    caution = "The limits protect the breakers only if the inventory matches the cables."
    if moved := [name for name, each in wiring.nodes.items() if each.feeds != each.simulated_feeds]:
        effect = "stays at" if wiring.uniform_watts <= simulated_watts else "rises to"
        return (
            "This is more even than the wiring that was simulated, which keeps the "
            "inventory's cables. It differs "
            f"on {listing(moved, 4)}, and the uniform limit {effect} {wiring.uniform_watts} W. {caution}"
        )
    return f"This is the wiring that was simulated, and none more even was found. {caution}"


def model_text(model: ServedModel) -> str:
    return (
        f"{model.name}, as on {model.node}. A replica has {model.peak_users} users at its peak, "
        f"and {model.off_peak_users} between peaks."
    )


def basis_text(basis: Basis) -> str:
    origin = {"site": "measured here", "public": "fitted to public data"}.get(basis.kind, basis.kind)
    error_percent = basis.held_out_error_percent
    return origin if error_percent is None else f"{origin}; {error_percent:.1f}% error on points left out"
