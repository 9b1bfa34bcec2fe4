"""Whatever is in an inventory gives a site that its wiring can carry, or a message."""

import copy
import re
import tempfile
from pathlib import Path

import yaml
from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError
from rackwright.site.constraints import site_constraints
from rackwright.site.inventory import load_checked_site
from rackwright.site.model import NODE_NAME_PATTERN, Site
from rackwright.site.retired import FILE_NAME, read_retired
from rackwright.site.shares import safe_shares
from rackwright.site.summary import draw
from rackwright.site.variables import site_from_variables
from tests.fuzzing import fuzz

VARIABLES = yaml.safe_load("""
power_circuits:
  mains: {watts: 9000, meter: {name: pdu, host: pdu.invalid, variable: input.realpower}}
  L1: {parent: mains, volts: 230, amps: 32, derate: 0.8, other_load_watts: 300}
power_groups:
  rack1:
    budget_watts: 5000
    reserve_percent: 3
    emergency_budget_watts: 2000
    ups: {name: ups, host: ups.invalid}
    schedule: {timezone: UTC, periods: [{start: "17:00", end: "20:00", budget_watts: 4000}]}
node_profiles:
  two:
    gpu: rtx4090
    gpu_count: 2
    power_limit_watts: 450
    power_floor_watts: 150
    host_watts: 200
    supply_efficiency: 0.92
    supplies: {A: {watts: 1600, gpus: [0, 1], host: true}}
    disks: [{gb: 500}]
node_profile: two
power_group: rack1
power_feeds: {A: L1}
power_budget_watts: 1200
power_gpu_teams: [[0, 1]]
node_disabled_gpus: []
serving_models: {chat: {source: a/b, gpus: [0, 1], tensor_parallel: 2, environment: {A: b}}}
ansible_port: 22
""")
HOSTS = """\
control:
  hosts:
    gpu1:
gpu_nodes:
  vars:
    node_profile: rtx4090x4
  hosts:
    gpu1: {ansible_user: ops}
    gpu2:
      power_priority: 1
    gpu3:
"""
SCALARS = st.one_of(
    st.sampled_from(
        [None, True, -1, 0, 1, 2, 1e-320, 1e9, 10**400, "L1", "mains", "3 kW", "24:00", "{", "\x1b"]
    ),
    st.floats(),
    st.text(max_size=4),
)
VALUES = st.one_of(SCALARS, st.lists(SCALARS, max_size=2), st.dictionaries(SCALARS, SCALARS, max_size=2))


def slots(value):
    for key in (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from slots(value[key])


def site_or_none(load):
    try:
        site = load()
    except InputError as error:
        message = str(error)
    else:
        assert all(each.fits(safe_shares(site).watts) for each in site_constraints(site))
        assert Site.model_validate_json(site.model_dump_json()).model_dump() == site.model_dump()
        assert draw(site).replace("\n", "").isprintable()
        return site
    assert message.replace("\n", "").isprintable()
    return None


def site_with(variables):
    return site_or_none(
        lambda: site_from_variables({"gpu_nodes": ["a", "b"]}, dict.fromkeys("ab", variables))
    )


def site_of(content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "hosts.yml").write_bytes(content)
        return site_or_none(lambda: load_checked_site([folder])[0])


def test_the_unspoilt_samples_are_sites():
    assert (len(site_with(VARIABLES).nodes), len(site_of(HOSTS.encode()).nodes)) == (2, 3)


@fuzz(80)
@given(st.lists(st.tuples(st.integers(0, 200), st.booleans(), SCALARS, VALUES), min_size=1, max_size=2))
def test_any_value_under_any_key(changes):
    variables = copy.deepcopy(VARIABLES)
    for place, renames, name, value in changes:
        places = list(slots(variables))
        holder, key = places[place % len(places)]
        if renames and isinstance(holder, dict):
            holder[name] = holder.pop(key)
        else:
            holder[key] = value
    site_with(variables)


@fuzz(30)
@given(st.integers(4, 10), st.integers(0, 8))
def test_no_line_indented_wrongly_loses_a_node(number, spaces):
    lines = HOSTS.splitlines()
    lines[number] = " " * spaces + lines[number].strip()
    site = site_of("\n".join(lines).encode())
    assert site is None or list(site.nodes) == ["gpu1", "gpu2", "gpu3"]


@fuzz(30)
@given(
    st.integers(0, len(HOSTS)),
    st.integers(0, 12),
    st.one_of(st.binary(max_size=3), st.text(" \t\n-:[]{}&*!?#'\"019a.", max_size=6).map(str.encode)),
)
def test_any_damage_to_a_hosts_file(start, length, put):
    site_of(HOSTS.encode()[:start] + put + HOSTS.encode()[start + length :])


@fuzz(100)
@given(st.one_of(st.binary(max_size=20), st.text("ab.# \r\n\0\ufeff").map(str.encode)))
def test_any_list_of_retired_nodes(content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, FILE_NAME).write_bytes(content)
        try:
            names = read_retired(Path(folder))
        except InputError:
            return
    assert all(re.fullmatch(NODE_NAME_PATTERN, name) for name in names)
