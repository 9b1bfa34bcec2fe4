"""What `rackwright power` prints of the controller's answers."""

from collections.abc import Iterator, Mapping

from qual.words import counted
from rackwright.power.display.sentences import Json, Line, emergency_text, event_line, power_off_line, watts
from rackwright.words import listing


def outcome_lines(answer: Json) -> Iterator[Line]:
    """Of a change of budget, emergency or maintenance."""
    yield Line(_policy_text(answer) + ("" if answer["changed"] else " That is no change."))
    if answer.get("stopped"):
        yield Line(f"Work is to stop on {listing(answer['stopped'])}.", "warn")
    yield from _progress(answer)
    alike: dict[str, list[str]] = {}
    for name, reason in answer["pending"].items():
        alike.setdefault(reason, []).append(name)
    yield from (Line(f"  {listing(names)}: {reason}", "warn") for reason, names in alike.items())
    if answer.get("power_off"):
        yield power_off_line(answer["power_off"])


def _progress(answer: Json) -> Iterator[Line]:
    cut, count, seconds = answer.get("cut"), len(answer["confirmed"]), answer["waited_seconds"]
    follow = "The controller keeps at it, and `rackwright status` shows when it is done."
    if cut:
        excess = f"the limits may be {watts(max(cut['excess_watts'], 1))} too high"
        yield Line(f"The cut is still pending after {seconds:.1f} s: {excess}. {follow}", "warn")
    elif answer["pending"] and "node" in answer:
        yield Line(f"It is still pending after {seconds:.1f} s. {follow}", "warn")
    elif answer["pending"]:
        yield Line("The limits fit, though not every node has confirmed.")
    elif count:
        yield Line(f"Confirmed by {counted(count, 'node')} in {seconds:.2f} s.")


def _policy_text(answer: Json) -> str:
    if "node" in answer:
        state = "not in maintenance" if answer["maintenance"] is None else "in maintenance"
        if answer.get("parked") is not None:
            state += f", but it is parked and runs no work: {answer['parked']}"
        return f"{answer['node']} is {state}."
    if answer["emergency"]:
        return emergency_text(answer["group"], answer["emergency"])
    budget = f"a budget of {watts(answer['budget_watts'])}" if answer["budget_watts"] else "no budget"
    return f"Group {answer['group']} has {budget}, and no emergency."


def why_lines(answer: Json, short: Mapping[str, str]) -> Iterator[Line]:
    name, alike = short.get(answer["node"], answer["node"]), dict[str, list[str]]()
    for gpu in answer["gpus"]:
        model = " (simulated)" if "(simulated)" in (gpu["name"] or "") else ""
        alike.setdefault(f"{model}: {gpu['reason']}", []).append(str(gpu["number"]))
    yield from (Line(f"{name} GPU {','.join(numbers)}{reason}") for reason, numbers in alike.items())
    yield from (Line(f"{name}: {note}", "warn") for note in answer["notes"])
    if answer["events"]:
        yield Line("")
        yield from (event_line(each, short) for each in answer["events"])
