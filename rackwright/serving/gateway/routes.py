"""Which nodes the gateway asks for each model, and the nginx groups that follow from it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from qual.errors import InputError

FILE_NAME = "routes.json"
ALL_NODES = "all_nodes"
# A node that does not answer is passed over for this long. Then one request tries it.
PASS_OVER_SECONDS = 10
_ZONE_KIB, _ZONE_KIB_FOR_EACH_NODE = 512, 8  # its state, and the TLS session with it


@dataclass(frozen=True)
class Routes:
    fronts: dict[str, tuple[str, int]]  # host and port, by node
    replicas: dict[str, dict[str, int]]  # how many, by model and node
    ca: str
    shown_certificate: str  # the one that clients see
    credential_files: list[str]  # nginx reads them only when it loads its settings

    def to_json(self) -> str:
        return json.dumps({"format": 1, **asdict(self)}, indent=1, sort_keys=True) + "\n"

    @classmethod
    def read(cls, config_dir: Path) -> "Routes":
        path = config_dir / FILE_NAME
        try:
            stored = json.loads(path.read_bytes())
            stored["fronts"] = {name: (host, port) for name, (host, port) in stored["fronts"].items()}
            return cls(**{field.name: stored[field.name] for field in fields(cls)})
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is missing or damaged. `ansible-playbook site.yml` writes it."
            ) from None


def group_of(model: str) -> str:
    """A model's own name is not one that nginx takes, and case would not tell two apart."""
    return f"model_{hashlib.sha256(model.encode()).hexdigest()[:16]}"


def last_resort_of(model: str) -> str:
    """The same nodes, with none passed over: the one that failed a moment ago may be the only one ready."""
    return f"{group_of(model)}_last_resort"


def endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def upstreams(routes: Routes, addresses: Mapping[str, str]) -> str:
    """`addresses` holds the IP address of each host that has one."""

    def group(name: str, weights: Mapping[str, int], max_fails: int) -> Iterator[str]:
        known = {node: front for node in weights if (front := routes.fronts[node])[0] in addresses}
        yield f"upstream {name} {{"
        yield f"    zone {name} {_ZONE_KIB + _ZONE_KIB_FOR_EACH_NODE * len(known)}k;"
        yield "    hash $conversation consistent;"
        for node, (host, port) in known.items():
            options = f"weight={weights[node]} max_fails={max_fails} fail_timeout={PASS_OVER_SECONDS}s"
            yield f"    server {endpoint(addresses[host], port)} {options};"
        if not known:
            yield "    server unix:/nonexistent down;  # nginx takes no empty group"
        yield "}"

    lines = list(group(ALL_NODES, dict.fromkeys(routes.fronts, 1), max_fails=1))
    for model, weights in routes.replicas.items():
        lines += group(group_of(model), weights, max_fails=1)
        lines += group(last_resort_of(model), weights, max_fails=0)
    return "\n".join(lines) + "\n"
