"""The decisions in `rackwright.shipping`, as filters."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from ansible.utils.vars import transform_to_native_types

from rackwright.provision.state import NodeState
from rackwright.shipping import admission, verification
from rackwright.shipping.records import Survey


def ship_obstacles(node: Mapping[str, Any], *arguments: Any) -> list[str]:
    return admission.obstacles(NodeState.from_roles(node), *arguments)


def ship_soak_limit(status_json: str, name: str, share: Mapping[str, Any]) -> dict[str, Any]:
    return asdict(admission.soak_limit(name, share, json.loads(status_json or "null")))


def ship_boot_faults(node: Mapping[str, Any], *arguments: Any) -> list[str]:
    survey, order, boot_id_before = transform_to_native_types(list(arguments))
    state, ordered = NodeState.from_roles(node), verification.Order.from_roles(order)
    return list(verification.boot_faults(state, Survey.model_validate(survey), ordered, boot_id_before))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "ship_boot_faults": ship_boot_faults,
            "ship_buyer_keys": admission.buyer_keys,
            "ship_obstacles": ship_obstacles,
            "ship_soak_limit": ship_soak_limit,
            "ship_soak_seconds": admission.soak_seconds,
        }
