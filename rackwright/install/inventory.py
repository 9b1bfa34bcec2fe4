"""From Ansible's variables to the order of one run. Any mistake stops the run before anything is done."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError

from qual.errors import InputError
from rackwright.collection import collection_root
from rackwright.install.settings import HOSTNAME, PREFIX, BmcUrl, Consent, NodeSettings, RunSettings
from rackwright.site.places import HostVariables, refusal
from rackwright.site.problems import Problem
from rackwright.site.variables import CONTROL_GROUP, NODES_GROUP, read_variable
from rackwright.words import listing

_Model = TypeVar("_Model", bound=BaseModel)
_REGISTERED = f"{PREFIX}run"
_BMC_URL: TypeAdapter[str] = TypeAdapter(BmcUrl)


@dataclass(frozen=True)
class Order:
    consent: Consent
    run: RunSettings
    nodes: Mapping[str, NodeSettings]
    control: str


def read_order(
    groups: Mapping[str, Sequence[str]],
    hostvars: HostVariables,
    in_play: Sequence[str],
    extra_names: Sequence[str],
) -> Order:
    """`extra_names` are the variables that were given with -e."""
    controls = [str(name) for name in groups.get(CONTROL_GROUP, [])]
    if len(controls) != 1:
        raise InputError(
            f"The inventory's group {CONTROL_GROUP} has {len(controls)} hosts. List the one that runs the "
            "power controller, or will: it says which nodes are enrolled."
        )
    hosts = {str(name): hostvars[name] for name in [*groups.get(NODES_GROUP, []), *controls]}

    def refuse_any(problems: Sequence[Problem]) -> None:
        if problems:
            raise refusal(problems, hosts, controls[0])

    refuse_any(list(_misplaced(hosts, extra_names)))
    problems: list[Problem] = []
    consent = _validated(Consent, hosts, controls[0], problems)
    refuse_any(problems)
    assert consent
    names = _named(consent.nodes, list(hosts), in_play)
    runs = {name: _validated(RunSettings, hosts, name, problems) for name in names}
    nodes = {name: own for name in names if (own := _node(hosts, name, problems))}
    refuse_any(problems)
    run = runs[names[0]]
    assert run
    refuse_any([*_disagreements(runs), *_duplicates(hosts, nodes)])
    return Order(consent, run, nodes, controls[0])


@cache
def _defaults() -> dict[str, Any]:
    """A task sees its role's defaults only for its own host, and one task installs all nodes."""
    text = (collection_root() / "roles/install_os/defaults/main.yml").read_text(encoding="utf-8")
    return dict(yaml.safe_load(text))


def _misplaced(hosts: HostVariables, extra_names: Sequence[str]) -> Iterator[Problem]:
    for host, variables in hosts.items():
        for name in map(str, variables):
            if not name.startswith(PREFIX) or name == _REGISTERED:
                continue
            if name not in _defaults():
                alike = get_close_matches(name, list(_defaults()), n=1, cutoff=0)[0]
                yield Problem((name,), f'unknown variable "{name}". Did you mean "{alike}"?', host)
            elif name.removeprefix(PREFIX) in Consent.model_fields and name not in extra_names:
                cure = "Remove it here, and give it with -e."
                yield Problem((name,), f"{name} is for one run, and would hold for all. {cure}", host)


def _named(names: Sequence[str], hosts: Sequence[str], in_play: Sequence[str]) -> list[str]:
    if not names:
        raise InputError(f"No node is named. Name those to erase: -e {PREFIX}nodes=NODE,NODE.")
    # No "did you mean": the nearest name is the neighbour, whose disk must stay.
    if unknown := [name for name in names if name not in hosts]:
        raise InputError(
            f"{PREFIX}nodes: {listing(map(repr, unknown))} is not in group {NODES_GROUP} or {CONTROL_GROUP}. "
            "Use a node's full name, with no pattern."
        )
    if left_out := [name for name in names if name not in in_play]:
        raise InputError(f"{PREFIX}nodes: --limit leaves out {listing(left_out)}. Run without --limit.")
    return list(dict.fromkeys(names))


def _validated(
    model: type[_Model], hosts: HostVariables, host: str, problems: list[Problem]
) -> _Model | None:
    values = {}
    for field in model.model_fields:
        value = read_variable(hosts, host, PREFIX + field)
        values[field] = _defaults()[PREFIX + field] if value is None else value
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # No value is quoted: a password or a private key may have been put in the wrong variable.
        for detail in error.errors():
            path = tuple(f"{PREFIX}{field}" for field in detail["loc"][:1])
            ours = detail["type"] == "value_error"
            cause = str(detail["ctx"]["error"]) if ours else f"is not valid. {detail['msg']}"
            problems.append(Problem(path, " ".join([*path, cause]) + ".", host))
        return None


def _node(hosts: HostVariables, name: str, problems: list[Problem]) -> NodeSettings | None:
    own = _validated(NodeSettings, hosts, name, problems)
    if own is None or own.hostname:
        return own
    label = name.partition(".")[0].lower()
    if label.isdigit() or not re.fullmatch(HOSTNAME, label):
        problems.append(Problem((), f"its name gives no host name. Set {PREFIX}hostname.", name))
    return own.model_copy(update={"hostname": label})


def _disagreements(runs: Mapping[str, RunSettings | None]) -> Iterator[Problem]:
    first, *others = runs
    for name in others:
        for field in RunSettings.model_fields:
            if getattr(runs[name], field) != getattr(runs[first], field):
                cure = "Make them the same, or install these nodes in separate runs."
                yield Problem(
                    (PREFIX + field,), f"{PREFIX}{field} differs from that of {first}. {cure}", name
                )


def _same_disk(one: str, other: str) -> bool:
    """udev's ID_SERIAL has the model before the serial number, and may have a namespace or LUN after it."""
    short, long = sorted(("_".join(serial.lower().split()) for serial in (one, other)), key=len)
    return bool(re.search(rf"(^|_){re.escape(short)}(_\d+|-\d+:\d+)?$", long))


def _same_bmc(ours: str, theirs: str) -> bool:
    with suppress(ValidationError):
        return ours == _BMC_URL.validate_python(theirs)
    return False


def _same_address(one: str, other: str) -> bool:
    return one.partition("/")[0] == other.lower().partition("/")[0]


def _duplicates(hosts: HostVariables, nodes: Mapping[str, NodeSettings]) -> Iterator[Problem]:
    """Against every host, named or not: a copied line must not lead to the machine it was copied from."""
    tests: dict[str, Callable[[str, str], bool]] = {
        "disk_serial": _same_disk,
        "bmc": _same_bmc,
        "address": _same_address,
    }
    for field, same in tests.items():
        values = {host: str(read_variable(hosts, host, PREFIX + field) or "").strip() for host in hosts}
        for name, own in nodes.items():
            ours = getattr(own, field)
            if twins := [host for host, its in values.items() if host != name and its and same(ours, its)]:
                message = f"{PREFIX}{field} is also that of {listing(twins)}. Give each machine its own."
                yield Problem((PREFIX + field,), message, name)
