"""From the rows of squeue and sinfo to the queue. No I/O."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from rackwright.slurm.grant import Grant, grant_in
from rackwright.slurm.queue import RUNNING_PARTITION, Queue, QueuedJob, QueueNode

JOB_FIELDS = (
    *("JobArrayID", "Name", "UserName", "State", "Partition", "Reason", "Comment", "admin_comment"),
    *("TimeLimit", "SubmitTime", "EligibleTime", "StartTime", "Deadline"),
    *("RestartCnt", "Dependency", "PriorityLong", "HetJobID"),
    *("NumNodes", "NumCPUs", "NumTasks", "MinMemory", "ReqNodes", "ExcNodes"),
    *("tres-per-job", "tres-per-node", "tres-per-task", "tres-per-socket"),
)
NODE_FIELDS = ("NodeList", "StateComplete", "Reason", "Gres", "CPUs", "Memory")
RETRY_SECONDS = 300  # for a job that Slurm did not start

Row = Mapping[str, str]
Expand = Callable[[str], Sequence[str]]

_GPUS = re.compile(r"(?:^|,)(?:gres[/:])?gpu(?::([^:,=(]*[^\d:,=(][^:,=(]*))?(?:[:=](\d{1,20}))?(?=$|[,(])")
_WORKING_STATES = {"idle", "mixed", "allocated", "completing", "planned", "dynamic", "dynamic_norm"}


def queue_of(jobs: Sequence[Row], nodes: Sequence[Row], now: float, expand: Expand) -> Queue:
    return Queue(
        now=now,
        jobs=tuple(_job(row, nodes, expand) for row in jobs),
        nodes={row["NodeList"]: _node(row) for row in nodes},
    )


def gpus_in(resources: str) -> tuple[int, str | None]:
    """The count and type in a text such as gres/gpu:rtx4090:2."""
    found = _GPUS.findall(resources)
    return sum(int(count or 1) for _, count in found), next((kind for kind, _ in found if kind), None)


def _node(row: Row) -> QueueNode:
    trouble = set(row["StateComplete"].lower().split("+")) - _WORKING_STATES
    reason = "" if row["Reason"] == "none" else f" ({row['Reason']})"
    bar = f"its state in Slurm is {'+'.join(sorted(trouble))}{reason}" if trouble else None
    return QueueNode(gpus=gpus_in(row["Gres"])[0], bar=bar)


def _job(row: Row, nodes: Sequence[Row], expand: Expand) -> QueuedJob:
    grant, is_pending = grant_in(row["admin_comment"]), row["State"] == "PENDING"
    gpus, node_count, gpu_type = _request(row, (grant or Grant()).asked_node_count)
    job = QueuedJob(
        id=row["JobArrayID"],
        name=row["Name"],
        user=row["UserName"],
        state="starting" if is_pending else "running",
        gpus=gpus,
        limit_seconds=_seconds(row["TimeLimit"]),
        submitted_at=_moment(row["SubmitTime"]) or 0,
        comment=row["Comment"],
    )
    if row["Partition"] == RUNNING_PARTITION or not is_pending:
        cards = grant.cards if grant and grant.restarts == row["RestartCnt"] else {}
        started_at = None if is_pending else _moment(row["StartTime"])
        return job.model_copy(update={"cards": cards, "started_at": started_at})
    required = expand(row["ReqNodes"])
    node_count = max(node_count, len(required)) if node_count else len(required) or None
    reason = next(_obstacles(row, gpus, node_count, required), None)
    allowed = set(required or (each["NodeList"] for each in nodes)).difference(expand(row["ExcNodes"]))
    suitable = tuple(
        each["NodeList"]
        for each in nodes
        if each["NodeList"] in allowed and _suits(each, row, gpus, node_count, gpu_type)
    )
    return job.model_copy(
        update={
            "state": "blocked" if reason else "waiting",
            "reason": reason or (grant.setback if grant else ""),
            "node_count": node_count,
            "nodes": None if len(suitable) == len(nodes) else suitable,
            "begin_at": _moment(row["EligibleTime"]),
            "retry_at": grant.at_seconds + RETRY_SECONDS if grant and grant.setback else None,
            "deadline_at": _moment(row["Deadline"]),
        }
    )


def _request(row: Row, asked_node_count: str) -> tuple[int, int | None, str | None]:
    """Its GPUs, the nodes that they must be spread over, and their type."""
    nodes, tasks = _number(row["NumNodes"]) or 1, _number(row["NumTasks"]) or 1
    (in_all, _), (on_each, _), (for_each, _) = asked = [
        gpus_in(row[f"tres-per-{each}"]) for each in ("job", "node", "task")
    ]
    gpu_type = next((kind for _, kind in asked if kind), None)
    if on_each:
        nodes = max(nodes, math.ceil(in_all / on_each))
        return on_each * nodes, nodes, gpu_type
    is_fixed = nodes > 1 or asked_node_count == "1-1"
    return in_all or for_each * tasks, nodes if is_fixed else None, gpu_type


def _obstacles(row: Row, gpus: int, node_count: int | None, required: Sequence[str]) -> Iterator[str]:
    if row["PriorityLong"] == "0":
        yield "it is held"
    if row["Dependency"]:
        yield f"it waits for {row['Dependency']}"
    if row["Reason"] == "JobArrayTaskLimit":
        yield "its array runs as many tasks as it may"
    if _number(row["HetJobID"]):
        yield "heterogeneous jobs are not planned. Submit the parts one by one"
    if gpus_in(row["tres-per-socket"])[0]:
        yield "--gpus-per-socket is not planned. Use --gpus-per-node"
    if gpus and required and len(required) != node_count:
        yield "--nodelist names only some of its nodes. Name all, or none"


def _suits(node: Row, row: Row, gpus: int, node_count: int | None, gpu_type: str | None) -> bool:
    count, own_type = gpus_in(node["Gres"])
    parts = node_count or max(math.ceil(gpus / max(count, 1)), 1)
    return (
        gpu_type in (None, own_type)
        and _number(row["NumCPUs"]) <= parts * _number(node["CPUs"])
        and _mebibytes(row["MinMemory"]) <= _number(node["Memory"])
    )


def _number(text: str) -> int:
    """The first, in a range such as 2-4."""
    return int(found[0]) if (found := re.match(r"\d{1,20}", text)) else 0


def _mebibytes(text: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)([KMGTP]?)", text)
    return float(found[1]) * 1024.0 ** ("KMGTP".index(found[2] or "M") - 1) if found else 0


def _moment(text: str) -> float | None:
    return float(text) if re.fullmatch(r"\d{1,20}", text) else None


def _seconds(text: str) -> int | None:
    if not (found := re.fullmatch(r"(?:(\d{1,9})-)?(?:(\d\d?):)?(\d\d?):(\d\d?)", text)):
        return None
    return sum(int(each or 0) * unit for each, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))
