"""Reads the inventory and its nodes, and compares them."""

from collections.abc import Sequence

from ansible import constants

from qual.errors import UnavailableError
from rackwright.drift import cards, software
from rackwright.drift.expected import ExpectedSoftware
from rackwright.drift.findings import Difference, Finding, NodeDrift, Unread
from rackwright.drift.limit import limited_nodes
from rackwright.drift.parking import shares_with_parking
from rackwright.drift.survey import Answer, state_task, survey
from rackwright.site.constraints import gpus_of
from rackwright.site.inventory import load_site_and_inventory
from rackwright.site.model import Node
from rackwright.site.shares import safe_shares


def fleet_drift(
    sources: Sequence[str], limit: str | None, login_options: Sequence[str], timeout_seconds: int
) -> dict[str, NodeDrift]:
    site, inventory = load_site_and_inventory(sources)
    shares, roles = safe_shares(site), ExpectedSoftware(inventory)
    answers = survey(
        sources or constants.DEFAULT_HOST_LIST,
        limited_nodes(inventory, list(site.nodes), limit),
        [state_task(timeout_seconds, ask_agent=True)],
        login_options,
        timeout_seconds,
    )
    parking_watts, drift = shares_with_parking(site, answers), {}
    for name, answer in answers.items():
        node = site.nodes[name]
        safe_watts = shares.of(gpus_of(name, node))
        drift[name] = NodeDrift.of(
            compare(name, answer, node, safe_watts, roles, parking_watts.get(name, ()))
        )
    return drift


def compare(
    name: str,
    answer: Answer,
    node: Node,
    safe_watts: Sequence[int],
    roles: ExpectedSoftware,
    parking_watts: Sequence[int] = (),
) -> list[Finding]:
    try:
        state = answer.state()
    except UnavailableError as error:
        return [Unread("node", str(error))]
    if not state.read_as_root:
        return [Unread("node", "It was read without root. Take `ansible_become: false` from its variables.")]
    if (system := f"{state.platform} on {state.architecture}") not in roles.systems:
        cure = "Install a supported system, with playbooks/install_os.yml or by hand."
        return [Difference("system", " or ".join(roles.systems), system, cure)]
    return [
        *software.compare(name, state, roles.software(name, state)),
        *cards.compare(name, state, node, safe_watts, parking_watts),
    ]
