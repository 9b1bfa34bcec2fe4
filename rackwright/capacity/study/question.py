"""All that a study is given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from qual.errors import InputError
from rackwright.bench.workloads.model import Workload
from rackwright.capacity.model.calibration import replicas_for
from rackwright.capacity.model.deployment import Serving
from rackwright.capacity.model.replica import Replica
from rackwright.capacity.simulation.load import Load
from rackwright.capacity.study.fleets import Fleets
from rackwright.capacity.study.goals import Goals
from rackwright.capacity.study.report import ServedModel
from rackwright.capacity.study.sizes import model_node
from rackwright.power.allocation.plan import Curve
from rackwright.site.model import Site

_DEFAULT_NODE_HOURS = 30
_MOST_NODE_HOURS = 2400


@dataclass(frozen=True)
class Question:
    fleets: Fleets
    replicas: Mapping[str, Replica]  # of the inventory's nodes
    new_replica: Replica  # of any other
    workload: Workload
    hours: float  # of each main case
    seed: int = 0
    load: Load = field(default_factory=Load)
    goals: Goals = field(default_factory=Goals)
    curves: Mapping[str, tuple[Curve, ...]] = field(default_factory=dict)

    def replicas_of(self, site: Site) -> dict[str, Replica]:
        return {name: self.replicas.get(name, self.new_replica) for name in site.nodes}

    def models(self) -> Iterator[ServedModel]:
        """Nodes that were calibrated one by one differ a little, and the first stands for its like."""
        larger, seen = self.fleets.larger, set()
        for name, replica in self.replicas_of(larger).items():
            key = (replica.name, larger.nodes[name].profile_name, tuple(each.kind for each in replica.basis))
            if key not in seen:
                seen.add(key)
                peak_users, off_peak_users = self.load.users_of(replica)
                yield ServedModel(
                    name=replica.name,
                    node=name,
                    gpus=replica.gpus,
                    context_tokens=replica.context_tokens,
                    peak_users=peak_users,
                    off_peak_users=off_peak_users,
                    basis=list(replica.basis),
                )


def hours_for(node_count: int, asked: float | None) -> float:
    """By default a fleet of any size gives about as many requests, and so intervals about as wide."""
    if asked is None:
        return _DEFAULT_NODE_HOURS / node_count
    if asked * node_count > _MOST_NODE_HOURS:
        raise InputError(
            f"--hours {asked:g} of {node_count} nodes is over the limit of {_MOST_NODE_HOURS} node-hours. "
            f"Give at most {_MOST_NODE_HOURS // node_count}."
        )
    return asked


def replicas_in(
    fleets: Fleets, serving: Serving, reports: Path | None, bench: Sequence[Path]
) -> tuple[dict[str, Replica], Replica]:
    """Of each node of the inventory, and of a node that is yet to come."""
    one_more = fleets.sizes.site(len(fleets.scope.members) + 1)
    replicas = replicas_for(one_more, serving, reports, bench)
    new_replica = replicas.pop(list(one_more.nodes)[-1])
    # It has no measurements of its own, so it takes those of the node that it is like.
    like = model_node(fleets.scope)
    return replicas, new_replica if fleets.scope.members[like].disabled_gpus else replicas[like]
