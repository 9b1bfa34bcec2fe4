"""Reads the hosts that someone names, and drafts their place in the site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import ValidationError

from qual.errors import UnavailableError, describe_invalid
from rackwright.discovery.draft import NodeDraft, Profiles, describe_hardware, describe_software
from rackwright.discovery.hosts import Joined, Target, joined
from rackwright.discovery.machine import Machine, read_machine
from rackwright.discovery.snapshot import PATTERNS, Snapshot
from rackwright.discovery.wiring import propose_wiring
from rackwright.drift.expected import ExpectedSoftware
from rackwright.drift.survey import HOST_ROOT, Answer, state_task, survey
from rackwright.provision.state import NodeState
from rackwright.site.variables import SiteVariables, read_variable, site_variables


@dataclass
class Discovery:
    profiles: Profiles
    nodes: dict[str, NodeDraft] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)  # cause and cure, by name
    refused: dict[str, str] = field(default_factory=dict)  # read, and not fit to be a node

    @property
    def exit_code(self) -> int:
        has_failed = self.refused or any(node.obstacles for node in self.nodes.values())
        return 1 if has_failed else 3 if self.unread else 0


def discover(
    targets: Sequence[Target], sources: Sequence[str], login_options: Sequence[str], timeout_seconds: int
) -> Discovery:
    names = [target.name for target in targets]
    # As root where sudo allows it, and else as the user.
    hardware = {"rackwright.fleet.node_hardware": {"host_root": HOST_ROOT, "patterns": PATTERNS}}
    reads = [state_task(timeout_seconds, ask_agent=False), hardware]
    task = {"block": reads, "rescue": [{"block": reads, "vars": {"ansible_become": False}}]}
    with joined(sources, targets) as site:
        shared = site_variables(site.inventory.hostvars, names[0])
        answers = survey(site.sources, names, [task], login_options, timeout_seconds)
    return draft_nodes(targets, answers, site, shared)


def draft_nodes(
    targets: Sequence[Target], answers: Mapping[str, Answer], site: Joined, shared: SiteVariables
) -> Discovery:
    found, roles = Discovery(Profiles(shared.node_profiles)), ExpectedSoftware(site.inventory)
    for target in targets:
        name = target.name
        try:
            state, machine = _read(answers[name])
        except UnavailableError as error:
            found.unread[name] = str(error)
            continue
        if not machine.cards:
            found.refused[name] = "It has no NVIDIA GPU for a driver to use. Compare with `lspci -d 10de:`."
            continue
        draft = NodeDraft(machine, name in site.new_names, dict(target.login))
        present = read_variable(site.inventory.hostvars, name, "node_profile")
        try:
            found.profiles.choose(draft, state, present if isinstance(present, str) else None)
        except ValidationError as error:
            cause = f"What it reports makes no valid profile ({describe_invalid(error)})"
            found.unread[name] = f"{cause}. Write its profile by hand."
            continue
        found.nodes[name] = draft
        if (system := f"{state.platform} on {state.architecture}") in roles.systems:
            describe_software(draft, state, roles.software(name, state))
        else:
            draft.obstacles.append(f"It runs {system}. Install {' or '.join(roles.systems)}.")
        describe_hardware(draft, state)
    propose_wiring(found.nodes, found.profiles, site, shared)
    return found


def _read(answer: Answer) -> tuple[NodeState, Machine]:
    try:
        state = answer.state()
        with Snapshot.model_validate(answer.results.get("snapshot")).as_tree() as root:
            return state, read_machine(root, answer.results["lowest_limits"])
    except ValidationError:
        raise UnavailableError("Its copy of /sys is not whole. Run again.") from None
    except OSError as error:
        raise UnavailableError(f"{error.filename}: {error.strerror}. Check this machine's TMPDIR.") from None
