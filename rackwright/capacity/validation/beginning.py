"""The evidence that a run begins with, and whether an earlier run's may take its place."""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from qual.errors import InputError
from rackwright.bench.report import WorkloadRecord
from rackwright.bench.telemetry import Telemetry
from rackwright.bench.workloads.model import Workload
from rackwright.capacity.validation.boundary import Boundary
from rackwright.capacity.validation.evidence import Evidence
from rackwright.capacity.validation.ports import Status
from rackwright.capacity.validation.settings import Method, Thresholds
from rackwright.capacity.validation.storage import BEGIN_AGAIN
from rackwright.site.model import Site


def new_evidence(
    site: Site, status: Status, boundary: Boundary, workload: Workload, method: Method, thresholds: Thresholds
) -> Evidence:
    if method.users_per_node < (most := max(len(each.replicas) for each in boundary.members)):
        raise InputError(
            f"--users-per-node is {method.users_per_node}, and a node has {most} replicas. "
            "Give each one a user."
        )
    telemetry, now = Telemetry(), datetime.now(UTC)
    telemetry.record(status, now.timestamp())
    return Evidence(
        simulated=telemetry.simulated,
        started_at=now,
        updated_at=now,
        boundary=boundary,
        site_digest=_site_digest(site),
        workload=WorkloadRecord.of(workload),
        method=method,
        thresholds=thresholds,
    )


def require_same(earlier: Evidence, now: Evidence, place: Path) -> None:
    """Steps are compared with each other, so all must be of one site, load and standard."""
    changes = [
        *_changed_options(earlier.method, now.method),
        *_changed_options(earlier.thresholds, now.thresholds),
    ]
    if earlier.workload.fingerprint != now.workload.fingerprint:
        changes.append("the workload is another")
    if earlier.simulated != now.simulated:
        changes.append(f"its GPUs were {'simulated' if earlier.simulated else 'real'}")
    if earlier.site_digest != now.site_digest:
        changes.append("the inventory has changed")
    elif earlier.boundary != now.boundary:
        changes.append("the group, the model, the budget or a circuit's tightening is another")
    if changes:
        raise InputError(f"{place}: it cannot be resumed, since {'; '.join(changes)}. {BEGIN_AGAIN}")


def _changed_options(earlier: BaseModel, now: BaseModel) -> Iterator[str]:
    for (name, before), (_, value) in zip(earlier, now, strict=True):
        if before != value:
            yield f"--{name.replace('_', '-')} was {'not given' if before is None else f'{before:g}'}"


def _site_digest(site: Site) -> str:
    """A model's environment may hold secrets, which even a hash would let be guessed."""
    models = {
        name: {each: model.model_dump(exclude={"environment"}) for each, model in node.models.items()}
        for name, node in site.nodes.items()
    }
    return hashlib.sha256(json.dumps([site.model_dump(mode="json"), models]).encode()).hexdigest()
