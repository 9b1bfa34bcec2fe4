"""What the gateway takes from the whole inventory, whatever --limit says."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from qual.errors import InputError
from rackwright.serving.gateway.settings import GatewaySettings
from rackwright.site.variables import read_variable


def count_replicas(nodes: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, int]]:
    """By model and node, from the check's plan. A model whose cards are all disabled stays, with no node."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name, node in nodes.items():
        for replica in node["replicas"]:
            counts[replica["model"]].update([name] if replica["gpus"] else [])
    return {model: dict(by_node) for model, by_node in counts.items()}


def refuse_disagreement(
    hostvars: Mapping[str, Mapping[str, Any]], nodes: Sequence[str], control: str
) -> None:
    """Any node's turn may set the gateway up, and one with another list of clients would revoke keys."""
    hosts = {name: hostvars[name] for name in [*nodes, control]}
    for variable in GatewaySettings.model_fields if nodes else ():
        first = read_variable(hosts, nodes[0], variable)
        for host in hosts:
            own = read_variable(hosts, host, variable)
            if own != first and (own is not None or host in nodes):
                raise InputError(
                    f"{variable} differs between {nodes[0]} and {host}. It describes the whole site: "
                    "set it once, in group_vars/all.yml."
                )
