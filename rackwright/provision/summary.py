"""What a run of site.yml says at its start and at its end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from rackwright.provision.login import lacks_root_or_python, login_problem
from rackwright.provision.state import NodeState
from rackwright.serving.replicas.records import Shown, gpus_text
from rackwright.site.summary import watts_text
from rackwright.words import columns

_DETAIL_CHARACTERS = 600
AWAITS_ITS_TURN = "Its work was parked or stopped for an emergency, and waits for its turn to start again."


class Setback(BaseModel):
    kind: Literal["failed", "unreachable", "deferred"]
    stage: str
    detail: str

    def line(self, node: str) -> str:
        return f"{node} {self.kind} at {self.stage}: {self.detail}"


def setbacks_of(known: Mapping[str, Any], *, connected: bool, first_stage: str = "check") -> list[Setback]:
    """From a node's variables. A lost connection ends its tasks, so none has recorded that."""
    setbacks = [Setback(**setback) for setback in known["site_setbacks"]]
    if not connected:
        stage = known.get("site_stage_reached", first_stage)
        detail = "The connection was lost. Check the node's power and network, and run again."
        setbacks.append(Setback(kind="unreachable", stage=stage, detail=detail))
    return setbacks


@dataclass(frozen=True)
class Outcome:
    name: str
    state: NodeState | None
    setbacks: Sequence[Setback]
    share_watts: Sequence[int]
    highest_lease_watts: int = 0  # its profile's limit
    verdict: str | None = None
    tested_again_because: str | None = None
    group: str | None = None
    enrolled_now: bool = False  # after `state` was read
    disabled_gpus: Sequence[int] = ()
    replicas: Sequence[Shown] | None = None  # None if the run did not get as far as asking
    left_out: Sequence[str] = ()

    @property
    def exceeds_its_share(self) -> bool:
        """Under an agent that is not known to be at fault, a card above its share has a lease."""
        if self.state is None:
            return False
        at_fault = any(each.stage == "limit" and each.kind == "failed" for each in self.setbacks)
        leased_watts = self.highest_lease_watts if self.state.share_watts and not at_fault else 0
        bus_ids = self.state.bus_ids_by_number(len(self.share_watts), self.disabled_gpus)
        share_watts = dict(zip(bus_ids, self.share_watts, strict=True))
        lowest_watts = min(self.share_watts)  # a card whose number nobody can tell may be on any supply
        return any(
            (gpu.limit_watts or 0) > max(share_watts.get(gpu.bus_id, lowest_watts), leased_watts)
            for gpu in self.state.gpus
        )

    @property
    def result(self) -> str:
        kinds = {setback.kind for setback in self.setbacks}
        return next((kind for kind in ("unreachable", "failed", "deferred") if kind in kinds), "passed")


def limit_changes(node: NodeState, share: Mapping[str, Any]) -> str:
    """Which of the node's limits the run will change, and why. Empty if none."""
    wanted = share["safe_limits_watts"]
    now: Sequence[int | None] = node.share_watts or [gpu.limit_watts for gpu in node.gpus]
    # The inventory does not know what the controller was told, and the run leaves that in force.
    if now == wanted or node.in_emergency or node.under_operators_budget:
        return ""
    return f"{watts_text(now) if now else 'as shipped'} to {watts_text(wanted)} ({share['reason']})"


def stop_text(node: NodeState, name: str, group: str | None) -> str:
    if node.stopped_for == "maintenance":
        return (
            f"It is in maintenance, or parked. End that with `rackwright power maintenance {name} --end` "
            "or `rackwright capacity validate --release`, and run again."
        )
    if not node.in_emergency:
        return f"{AWAITS_ITS_TURN} Run again once `rackwright status` shows that it has started."
    return (
        "An emergency has stopped its work. Run again once mains is back, "
        f"or after `rackwright power emergency leave {group}`."
    )


def others_work(node: NodeState, name: str) -> str:
    work = [f"{each.name} (pid {each.pid}) of user {each.owner}" for each in node.foreign_processes]
    work += [f"Slurm job {job}" for job in node.slurm_jobs]
    work += [f"container {container}" for container in node.foreign_containers]
    return (
        f"It is busy with {', '.join(work)}. Wait for that to end, or run again with -e site_disturb={name}."
    )


def reboot_obstacle(node: NodeState, name: str, allowed: bool, may_disturb: bool) -> str:
    """Why the node is not rebooted now. Empty if it may be."""
    if not may_disturb:
        return others_work(node, name)
    if node.runs_ansible:
        return "This run would end with it. Reboot it, and run again."
    return "" if allowed else "Reboot it, or set site_allow_reboot, and run again."


def failure_text(task_name: str, result: Mapping[str, Any]) -> str:
    """The cause of a failed task on one line: our own message where there is one, else the program's."""
    result = next((each for each in result.get("results", []) if each.get("failed")), result)
    if "assertion" in result:
        return " ".join(str(result.get("msg")).split())
    if lacks_root_or_python(result):
        return login_problem(result)
    said = " ".join(str(result.get("stderr") or result.get("stdout") or result.get("msg") or "").split())
    if len(said) > _DETAIL_CHARACTERS:
        said = f"... {said[-_DETAIL_CHARACTERS:]}"
    return f'Step "{task_name}" failed: {said}'


def summary_text(outcomes: Sequence[Outcome], check_mode: bool) -> str:
    heading = ("Node", "Result", "GPUs", "Limits", "Qualification", "Group", "In service", "Serves")
    lines = list(columns([heading, *(_row(outcome, check_mode) for outcome in outcomes)], right=set()))
    lines.append("")
    for outcome in outcomes:
        if outcome.tested_again_because:
            due = "is due for qualification again" if outcome.verdict is None else "was qualified again"
            lines.append(f"{outcome.name} {due}, because {outcome.tested_again_because}.")
        if outcome.disabled_gpus:
            lines.append(f"{outcome.name} is degraded: GPU {gpus_text(outcome.disabled_gpus)} is disabled.")
        lines += [f"{outcome.name}: {warning}" for warning in outcome.left_out]
        lines += [each.line(outcome.name) for each in outcome.setbacks]
        if not check_mode and outcome.exceeds_its_share:
            lines.append(
                f"{outcome.name} is above its share of {watts_text(outcome.share_watts)}. Keep work off it."
            )
    passed = sum(outcome.result == "passed" for outcome in outcomes)
    done = "met no obstacle in check mode; nothing was changed or tested" if check_mode else "passed"
    lines.append(f"{passed} of {len(outcomes)} nodes {done}.")
    return "\n".join(lines)


def monitoring_text(monitoring: Mapping[str, Any], control: str) -> str:
    lines = [] if monitoring["has_receiver"] else ["Alerts go nowhere: set monitoring_receiver."]
    if port := monitoring["grafana_port"]:
        lines.append(f"Dashboards: ssh -L {port}:127.0.0.1:{port} {control}, then http://127.0.0.1:{port}")
    return "\n".join(lines)


def gateway_text(gateway: Mapping[str, Any]) -> str:
    lines = [*gateway["notes"], f"Gateway: {gateway['url']}", f"Its keys: {gateway['keys']}"]
    return "\n".join(lines + ([f"Its CA: {gateway['ca']}"] if gateway["ca"] else []))


def _serves_text(replicas: Sequence[Shown] | None) -> str:
    if replicas is None:
        return "-"
    states = ("" if each.ready else ", resting" if each.resting else ", down" for each in replicas)
    texts = [
        f"{each.model} ({gpus_text(each.gpus)}{state})" for each, state in zip(replicas, states, strict=True)
    ]
    return ", ".join(texts) or "nothing"


def _row(outcome: Outcome, check_mode: bool) -> tuple[str, ...]:
    state = outcome.state
    gpus = state.gpus if state else []
    in_service = "yes, degraded" if outcome.disabled_gpus else "yes"
    return (
        outcome.name,
        "checked" if check_mode and outcome.result == "passed" else outcome.result,
        f"{len(gpus)} x {', '.join(sorted({gpu.name for gpu in gpus}))}" if gpus else "-",
        watts_text([gpu.limit_watts for gpu in gpus]) if gpus else "-",
        outcome.verdict or "-",
        outcome.group or "-",
        "unknown" if state is None else in_service if state.in_service or outcome.enrolled_now else "no",
        _serves_text(outcome.replicas if state else None),
    )
