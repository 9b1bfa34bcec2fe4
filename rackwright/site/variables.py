"""From Ansible's groups and host variables to a `Site`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, Any

from ansible.errors import AnsibleError
from pydantic import BeforeValidator, Field, ValidationError

from qual.errors import InputError
from qual.profile import NodeProfile, Number, Settings, WholeNumber, builtin_profiles
from qual.words import printable
from rackwright.collection import collection_root
from rackwright.site.addresses import address_problems
from rackwright.site.explain import explain
from rackwright.site.model import MAX_CIRCUITS, MAX_NODES, Circuit, Group, Name, Node, Site
from rackwright.site.places import HostVariables, ansible_refusal, place_of, refusal
from rackwright.site.problems import Problem, find_problems
from rackwright.site.retired import retired_among
from rackwright.site.served import Model, ModelName, default_models, replicas_of, teams_of
from rackwright.site.spelling import LOGIN_VARIABLES, intended_variable, role_variables
from rackwright.words import listing

NODES_GROUP = "gpu_nodes"
CONTROL_GROUP = "control"
# Each names one entry of a table whose variable is a letter away.
_TABLE_OF = {"power_group": "power_groups", "node_profile": "node_profiles"}


def _as_list(value: object) -> object:
    return [value] if isinstance(value, int) else value


class SiteVariables(Settings):
    """The same on every GPU node."""

    power_circuits: dict[Name, Circuit] = Field(default={}, max_length=MAX_CIRCUITS)
    power_groups: dict[Name, Group] = Field(default={})
    node_profiles: dict[Name, NodeProfile] = Field(default={})


class NodeVariables(Settings):
    node_profile: Name | None = None
    power_feeds: dict[Name, Name] = Field(default={})
    power_group: Name | None = None
    power_priority: WholeNumber | None = Field(default=None, ge=-1_000_000_000)
    power_budget_watts: Number | None = Field(default=None, gt=0)
    power_idle_watts: WholeNumber | None = Field(default=None, gt=0)
    power_clock_ceiling_mhz: WholeNumber | None = Field(default=None, ge=200, le=100_000)
    power_gpu_teams: tuple[tuple[WholeNumber, ...], ...] | None = None
    node_disabled_gpus: Annotated[tuple[WholeNumber, ...], BeforeValidator(_as_list)] = ()
    serving_models: dict[ModelName, Model] | None = None


class ControllerVariables(Settings):
    power_controller_port: WholeNumber = Field(default=7443, ge=1, le=65535)
    power_controller_address: Name | None = None
    power_controller_operator_url: Name | None = None


@cache
def known_variables() -> frozenset[str]:
    """Rackwright's own, and those with which Ansible logs in."""
    return frozenset(role_variables(collection_root())).union(
        LOGIN_VARIABLES,
        SiteVariables.model_fields,
        NodeVariables.model_fields,
        ControllerVariables.model_fields,
    )


def site_from_variables(
    groups: Mapping[str, Sequence[str]], hostvars: HostVariables, returning: Collection[str] = ()
) -> Site:
    """Nodes in `returning` count though they are retired."""
    names, control = _hosts(groups, hostvars)
    # Looking a host up makes Ansible merge all its variables, so do it once.
    hosts = {name: hostvars[name] for name in [*names, *filter(None, [control])]}

    def refuse_any(problems: Iterable[Problem]) -> None:
        if found := list(problems):
            raise refusal(found, hosts, names[0])

    refuse_any(_misspellings(hosts))
    refuse_any([*_mistaken_twins(hosts), *_wrapped(hosts)])
    shared = site_variables(hosts, names[0])
    refuse_any(_disagreements(hosts, names))
    controller = controller_variables(hosts, control or names[0])
    refuse_any(address_problems(hosts, names, control, controller.power_controller_address))

    profiles = builtin_profiles() | shared.node_profiles
    retired = [name for name in retired_among({name: hosts[name] for name in names}) if name not in returning]
    built = {name: _node(hosts, name, profiles) for name in names if name not in retired}
    refuse_any(problem for each in built.values() if isinstance(each, list) for problem in each)
    site = Site(
        control=control,
        circuits=shared.power_circuits,
        groups=shared.power_groups,
        nodes={name: node for name, node in built.items() if isinstance(node, Node)},
        retired=tuple(sorted(retired)),
    )
    refuse_any(find_problems(site))
    return site


def site_variables(hostvars: HostVariables, host: str) -> SiteVariables:
    """As `host` sees them. The rest of the inventory may be unfinished."""
    try:
        return SiteVariables.model_validate(_read(hostvars, host, SiteVariables))
    except ValidationError as error:
        raise refusal(explain(error), hostvars, host) from None


def controller_variables(hostvars: HostVariables, host: str) -> ControllerVariables:
    try:
        return ControllerVariables.model_validate(_read(hostvars, host, ControllerVariables))
    except ValidationError as error:
        raise refusal(explain(error, host), hostvars, host) from None


def read_variable(hostvars: HostVariables, host: str, name: str) -> Any:
    """Its value with templates resolved, or None if it is not set."""
    try:
        return _plain(hostvars[host][name]) if name in hostvars[host] else None
    except AnsibleError as error:
        raise ansible_refusal(error, place_of(hostvars[host], [name]), f"Correct {name} of {host}.") from None


def _hosts(groups: Mapping[str, Sequence[str]], hostvars: HostVariables) -> tuple[list[str], str | None]:
    names = [_plain(name) for name in groups.get(NODES_GROUP, [])]
    controls = [_plain(name) for name in groups.get(CONTROL_GROUP, [])]
    any_host = next((host for members in groups.values() for host in members), None)
    place = place_of(hostvars[any_host] if any_host else {}, ())
    if not names:
        others = listing(name for name, members in groups.items() if members and name != "all")
        raise InputError(
            printable(
                f"{place}: group {NODES_GROUP} has no hosts. List the GPU servers under it, or give their "
                "group that name." + (f" Groups with hosts: {others}." if others else "")
            )
        )
    if len(names) > MAX_NODES:
        raise InputError(f"{place}: {len(names)} GPU nodes are more than {MAX_NODES}. Split the site.")
    if len(controls) > 1:
        raise InputError(
            f"{place}: group {CONTROL_GROUP} has {len(controls)} hosts ({printable(listing(controls))}). "
            "Keep the one that is to run the power controller."
        )
    return names, controls[0] if controls else None


def _read(hostvars: HostVariables, host: str, wanted: type[Settings]) -> dict[str, Any]:
    """Only the variables of `wanted`: others may hold templates that cannot be resolved yet."""
    values = {name: read_variable(hostvars, host, name) for name in wanted.model_fields}
    return {name: value for name, value in values.items() if value is not None}


def _plain(value: Any) -> Any:
    """A copy without Ansible's subclasses of the built-in types."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return "".join(value)
    for number in (bool, int, float):
        if isinstance(value, number):
            return number(value)
    return value


def _misspellings(hosts: HostVariables) -> Iterator[Problem]:
    known = known_variables()

    @cache
    def complaint(name: str) -> str | None:
        if name in NodeProfile.model_fields and name.startswith("power_") and name not in known:
            return (
                f"{name} has no effect as a variable. Set it in a profile, under node_profiles, "
                "or bound the whole node with power_budget_watts."
            )
        intended = intended_variable(name, known)
        return intended and f'unknown variable "{name}". Did you mean "{intended}"?'

    for host, variables in hosts.items():
        for name in map(str, variables):
            if message := complaint(name):
                yield Problem((name,), message, host)


def _mistaken_twins(hosts: HostVariables) -> Iterator[Problem]:
    """A slip that turns one of our variables into another, which only the shape of its value shows."""
    for host, variables in hosts.items():
        for entry, table in _TABLE_OF.items():
            if isinstance(_unresolved(variables, entry), Mapping):
                yield Problem((entry,), f'{entry} takes a name, not a table. Did you mean "{table}"?', host)
            value = _unresolved(variables, table)
            if isinstance(value, str) and "{" not in value:
                yield Problem((table,), f'{table} takes a table, not a name. Did you mean "{entry}"?', host)


def _wrapped(hosts: HostVariables) -> Iterator[Problem]:
    """A file of variables that is laid out like a hosts file."""
    for host, variables in hosts.items():
        for outer in ("all", NODES_GROUP, "vars"):
            table = _unresolved(variables, outer)
            table = table.get("vars", table) if isinstance(table, Mapping) else None
            inner = table if isinstance(table, Mapping) else ()
            if lost := [name for name in inner if name in known_variables() and name not in variables]:
                cure = "In group_vars and host_vars, a variable's name begins its line."
                yield Problem((outer,), f"{lost[0]} is under `{outer}:`, so it has no effect. {cure}", host)


def _disagreements(hosts: HostVariables, nodes: Sequence[str]) -> Iterator[Problem]:
    """The first host that differs from the first node. The control host may leave a variable unset."""
    first = _read(hosts, nodes[0], SiteVariables)
    for name in SiteVariables.model_fields:
        # Resolving a large table for every host is slow, and needless if they share one with no template.
        literal = _unresolved(hosts[nodes[0]], name)
        is_literal = literal is not None and literal == first.get(name)
        for host in hosts:
            if is_literal and _unresolved(hosts[host], name) is literal:
                continue
            own = read_variable(hosts, host, name)
            if (own or {}) != first.get(name, {}) and (own is not None or host in nodes):
                other = f"in {place_of(hosts[nodes[0]], [name])}" if name in first else "unset"
                yield Problem(
                    (name,),
                    f"{name} differs from that of {nodes[0]} ({other}). It describes the whole site: "
                    "set it once, in group_vars/all.yml.",
                    host,
                )
                return


def _unresolved(variables: Mapping[str, Any], name: str) -> Any:
    return getattr(variables, "_vars", {}).get(name)


def _node(hosts: HostVariables, name: str, profiles: Mapping[str, NodeProfile]) -> Node | list[Problem]:
    try:
        own = NodeVariables.model_validate(_read(hosts, name, NodeVariables))
    except ValidationError as error:
        return list(explain(error, name))
    if own.node_profile is None or own.node_profile not in profiles:
        cause = f'profile "{own.node_profile}" does not exist' if own.node_profile else "it has no profile"
        cure = (
            f"Set node_profile to one of {listing(profiles)}. For any other machine, or if you do not know, "
            "`rackwright discover NODE` reads it and prints the lines to add."
        )
        return [Problem(("node_profile",), f"{cause}. {cure}", name)]
    profile, teams = profiles[own.node_profile], own.power_gpu_teams
    disabled_gpus = tuple(sorted(set(own.node_disabled_gpus)))
    models = (
        default_models(profile.gpu_count, disabled_gpus) if own.serving_models is None else own.serving_models
    )
    return Node(
        profile_name=own.node_profile,
        profile=profile,
        feeds=own.power_feeds,
        group=own.power_group,
        priority=own.power_priority,
        budget_watts=own.power_budget_watts,
        idle_watts=own.power_idle_watts,
        clock_ceiling_mhz=own.power_clock_ceiling_mhz,
        teams=teams_of(replicas_of(models, profile.gpu_count, disabled_gpus)) if teams is None else teams,
        disabled_gpus=disabled_gpus,
        models=models,
    )


def node_from_variables(hostvars: HostVariables, name: str) -> Node:
    """One node with its models, for an inventory that the check stage has passed."""
    hosts = {name: hostvars[name]}
    own_profiles = site_variables(hosts, name).node_profiles
    node = _node(hosts, name, builtin_profiles() | own_profiles)
    if isinstance(node, list):
        raise refusal(node, hosts, name)
    return node
