import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qual.errors import InputError
from rackwright.cli.check import check
from rackwright.site.inventory import load_site
from rackwright.site.model import Site
from rackwright.site.spelling import intended_variable, role_variables
from rackwright.site.summary import draw, summarize

CHECKOUT = Path(__file__).parents[2]
HOSTS, SHARED = "hosts.yml", "group_vars/all.yml"
NODE07 = "node07.example.invalid: {power_feeds: {A: L1, B: L2}}"
WIRING = """
power_circuits:
  mains: {watts: 22080}
  L1: {parent: mains, volts: 230, amps: 32}
  L2: {parent: mains, volts: 230, amps: 32}
  L3: {parent: mains, volts: 230, amps: 32, other_load_watts: 300}

power_groups:
  rack1: {budget_watts: 17000, reserve_percent: 3}
"""
OWN_PROFILE = """
node_profiles:
  rtx4090x4:
    gpu: rtx4090
    gpu_count: 4
    pcie: {generation: 4, width: 16}
    power_limit_watts: 450
    power_floor_watts: 150
    host_watts: 200
    supply_efficiency: 0.92
    supplies:
      A: {watts: 1600, gpus: [0, 1], host: true}
      B: {watts: 1600, gpus: [2, 3]}
"""


@pytest.fixture
def rack(tmp_path, monkeypatch):
    """The reference rack, with its profile spelt out."""
    monkeypatch.chdir(tmp_path)
    folder = Path(shutil.copytree(CHECKOUT / "inventory/example", "rack"))
    (folder / SHARED).write_text(WIRING + OWN_PROFILE)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def node07(variables):
    return HOSTS, NODE07, f"node07.example.invalid: {{{variables}}}"


def node07_with(variable):
    return node07(f"power_feeds: {{A: L1, B: L2}}, {variable}")


def limits(source):
    nodes = summarize(load_site([str(source)]))["nodes"].values()
    return {watts for node in nodes for watts in node["safe_limits_watts"]}


def refusal(source):
    with pytest.raises(InputError) as caught:
        load_site([str(source)])
    return str(caught.value)


def run_check(*arguments):
    command = [sys.executable, "-m", "rackwright.cli", "check", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)


def group_with(settings):
    return SHARED, "reserve_percent: 3", f"reserve_percent: 3, {settings}"


def scheduled(*periods, zone="UTC"):
    listed = ", ".join(
        f"{{start: {start}, end: {end}, budget_watts: {watts}}}" for start, end, watts in periods
    )
    return group_with(f"schedule: {{timezone: {zone}, periods: [{listed}]}}")


NIGHT = "'22:00'", "06:00", 20000
METER = "meter: {name: pdu, host: pdu.invalid, variable: input.current}"
MISTAKES = {
    "unquoted time": (*scheduled(("18:00", "06:00", 1)), ["all.yml:9", "number 1080", '"18:00"']),
    "hour alone": (*scheduled(("18", "06:00", 1)), ["'18'", "24-hour clock"]),
    "seconds": (*scheduled(("'18:00:30'", "06:00", 1)), ["whole minutes"]),
    "overlap": (*scheduled(NIGHT, ("05:59", "07:00", 1)), ["22:00 to 06:00 and 05:59 to 07:00 overlap"]),
    "zone": (*scheduled(NIGHT, zone="berlin"), ["no time zone 'berlin'", "Europe/Berlin"]),
    "zone as a path": (*scheduled(NIGHT, zone="../zone"), ["no time zone"]),
    "zone of the machine": (*scheduled(NIGHT, zone="localtime"), ["Name a zone"]),
    "no periods": (*scheduled(), ["Write periods as a list"]),
    "period's floors": (*scheduled(("01:00", "02:00", 8000)), ["floors do not fit", "lowest budget_watts"]),
    "period key": (
        *group_with("schedule: {periods: [{strat: a, end: 01:00, budget_watts: 1}]}"),
        ['"start"?'],
    ),
    "schedule key": (*group_with("schedule: {period: []}"), ['Did you mean "periods"']),
    "schedule alone": (
        SHARED,
        "budget_watts: 17000",
        "schedule: {periods: [{start: 01:00, end: 02:00, budget_watts: 1}]}",
        ["no budget_watts"],
    ),
    "UPS key": (*group_with("ups: {name: a, hots: ups.invalid}"), ['Did you mean "host"']),
    "meter key": (SHARED, "22080", f"22080, {METER.replace('name', 'nmae')}", ['Did you mean "name"']),
    "amps with no volts": (SHARED, "22080", f"22080, {METER}", ["mains gives amps", "voltage_variable"]),
    "one meter twice": (SHARED, "32}\n  L2: {", f"32, {METER}}}\n  L2: {{{METER}, ", ["L1 and L2 both read"]),
    "UPS in dispute": (
        SHARED,
        "power_groups:",
        "power_groups:\n  a: {ups: {name: u, host: h}}\n"
        "  b: {ups: {name: u, host: h, powers_controller: false}}",
        ["a and b share the UPS"],
    ),
    "stagger": (*group_with("restart_stagger_seconds: -1"), ["restart_stagger_seconds is -1"]),
    "flat team": (*node07_with("power_gpu_teams: [0]"), ["node07", "[[0, 1], [2, 3]]"]),
    "team from 1": (*node07_with("power_gpu_teams: [[3, 4]]"), ["GPU 4", "from 0 to 3"]),
    "two teams": (*node07_with("power_gpu_teams: [[0, 1], [1, 2]]"), ["GPU 1 more than once"]),
    "idle draw": (*node07_with("power_idle_watts: 400"), ["node07", "floor of 150 W"]),
    "clock in GHz": (*node07_with("power_clock_ceiling_mhz: 2"), ["node07", "200"]),
    "circuit": (
        *node07("power_feeds: {A: L1, B: l4}"),
        ["hosts.yml:20: node07", '"l4"', "mains, L1, L2, L3"],
    ),
    "supply": (*node07("power_feeds: {A: L1, b: L2}"), ["node07", 'supply "b"', "Supplies: A, B"]),
    "one feed missing": (*node07("power_feeds: {A: L1}"), ["node07", "supply B has no feed"]),
    "no feeds": (*node07(""), ["node07", "supply A and B has no feed"]),
    "feeds as a list": (*node07("power_feeds: [L1, L2]"), ["node07", "mapping"]),
    "variable": (*node07("power_feed: {A: L1, B: L2}"), ["node07", 'Did you mean "power_feeds"']),
    "profile key as a variable": (*node07_with("power_limit_watts: 300"), ["node07", "node_profiles"]),
    "undefined template": (*node07_with("power_group: '{{ nowhere }}'"), ["node07", "nowhere"]),
    "site differs": (*node07_with("power_groups: {rack1: {}}"), ["node07", "differs", "group_vars/all.yml"]),
    "node budget": (*node07_with("power_budget_watts: 500"), ["node07", "floors do not fit"]),
    "escape": (*node07_with(r'"power_group\e": x'), ['"power_group?"']),
    "node name": (HOSTS, "node07.example.invalid", "../node07", ["../node07", "Rename"]),
    "node twice": (HOSTS, "node07.", "node06.", ["duplicate", "node06"]),
    "group": (HOSTS, "power_group: rack1", "power_group: rack2", ["and 7 more", '"rack2"', "Groups: rack1"]),
    "profile": (HOSTS, "profile: rtx4090x4", "profile: rtx4090", ['"rtx4090" does not exist', "rtx4090x4"]),
    "no profile": (HOSTS, "node_profile: rtx4090x4", "", ["no profile"]),
    "no GPU nodes": (HOSTS, "gpu_nodes:", "gpu_node:", ["gpu_nodes has no hosts", "gpu_node."]),
    "two controls": (HOSTS, "jump.example.invalid:", "a.invalid:\n    b.invalid:", ["control has 2 hosts"]),
    "hosts syntax": (HOSTS, NODE07, NODE07[:-1], ["YAML"]),
    "variables syntax": (SHARED, "{watts: 22080}", "{watts: 22080", ["YAML"]),
    "parent": (SHARED, "L2: {parent: mains", "L2: {parent: main", ['L2 has parent "main"']),
    "cycle": (SHARED, "mains: {", "mains: {parent: L2, ", ["cycle: mains > L2 > mains"]),
    "own parent": (SHARED, "mains: {", "mains: {parent: mains, ", ["cycle: mains > mains"]),
    "key": (SHARED, "amps: 32}", "amp: 32}", ["all.yml:4:", 'Did you mean "amps"']),
    "required key": (SHARED, "gpu_count", "gpu_cuont", ['Did you mean "gpu_count"']),
    "supply key": (SHARED, "host: true", "hots: true", ['Did you mean "host"']),
    "link key": (SHARED, "width:", "lanes:", ["Keys: generation, width"]),
    "site variable": (SHARED, "power_circuits:", "power_circuit:", ['Did you mean "power_circuits"']),
    "table as a name": (SHARED, "power_groups:", "power_group:", ['Did you mean "power_groups"']),
    "profiles as a name": (SHARED, "node_profiles:", "node_profile:", ['Did you mean "node_profiles"']),
    "name as a table": (*node07_with("power_groups: rack1"), ["node07", 'Did you mean "power_group"']),
    "one machine twice": (*node07_with("ansible_host: NODE06.example.invalid"), ["node07", "as node06"]),
    "no rating": (SHARED, ", amps: 32}", "}", ["L1", "no rating"]),
    "two ratings": (SHARED, "amps: 32}", "amps: 32, watts: 9}", ["L1", "rated twice"]),
    "unit": (SHARED, "amps: 32}", "amps: 32 A}", ["'32 A'", "no unit"]),
    "thousands": (SHARED, "17000", "'17,000'", ["'17,000'", "comma"]),
    "boolean": (SHARED, "amps: 32}", "amps: yes}", ["must be a number"]),
    "not a number": (SHARED, "22080", ".nan", ["mains.watts"]),
    "derate in percent": (SHARED, "amps: 32}", "amps: 32, derate: 80}", ["L1.derate", "equal to 1"]),
    "mode": (SHARED, "reserve_percent: 3", "mode: fast", ["'fast'", "static"]),
    "GPU unfed": (SHARED, "[2, 3]", "[2]", ["rtx4090x4", "GPU 3 is on no supply"]),
    "GPU fed twice": (SHARED, "[2, 3]", "[1, 2, 3]", ["GPU 1 is on more than one supply (A and B)"]),
    "GPU numbered from 1": (SHARED, "[2, 3]", "[3, 4]", ["GPU 4", "from 0 to 3"]),
    "host unfed": (SHARED, ", host: true", "", ["no supply feeds the host"]),
    "kilowatts": (SHARED, "17000", "17 kW", ["'17 kW'", "no unit or comma: 17000."]),
    "bare thousands": (SHARED, "17000", "17,500", ["rack1", "with no comma"]),
    "no space": (SHARED, "amps: 32}", "amps:32}", ["space after the colon"]),
    "truth for a name": (HOSTS, "power_group: rack1", "power_group: no", ["is False", "in quotes"]),
    "login": (*node07_with("ansible_usr: ops"), ['Did you mean "ansible_user"']),
    "user in the name": (HOSTS, "node07.", "ops@node07.", ["ansible_user"]),
    "feeds as a text": (*node07("power_feeds: '{A: L1}'"), ["INI", "{'A': 'L1'}"]),
    "tab": (HOSTS, "    node07", "\tnode07", ["hosts.yml:20", "only plain spaces"]),
    "floors": (SHARED, "17000", "8000", ["floors do not fit group rack1", "8696 W", "7760 W"]),
}


@pytest.mark.parametrize(("file", "old", "new", "phrases"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_one_message_that_names_its_file(rack, file, old, new, phrases):
    edit(rack / file, old, new)
    message = refusal(rack)
    assert message.isprintable(), "one line, with no control characters"
    assert message.startswith(f"rack/{file}")
    assert [phrase for phrase in phrases if phrase not in message] == [], message


@pytest.mark.parametrize("content", ["", "# nothing yet\n", "gpu_nodes:\n  hosts:\n"])
def test_an_empty_inventory_is_refused(rack, content):
    (rack / HOSTS).write_text(content)
    assert "empty" in refusal(rack)


def test_one_unparsable_file_among_good_ones_is_refused(rack):
    (rack / "more.yml").write_text("gpu_nodes: {hosts: {node11.invalid:")
    assert refusal(rack).startswith("rack/more.yml")


def test_a_missing_inventory_is_refused(rack):
    assert "no such inventory" in refusal(rack / "absent")


def test_files_saved_on_windows_read_alike(rack):
    for file in (rack / HOSTS, rack / SHARED):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert limits(rack) == {329}


def test_templates_are_resolved_and_other_variables_left_alone(rack):
    edit(rack / SHARED, "17000", "'{{ kilowatts * 1000 }}'")
    edit(rack / SHARED, "power_groups:", "kilowatts: 17\nnode_exporter_version: '{{ later }}'\npower_groups:")
    assert limits(rack) == {329}


def test_a_shared_template_that_differs_by_host_is_refused(rack):
    edit(rack / SHARED, "17000", """'{{ 9000 if "07" in inventory_hostname else 17000 }}'""")
    assert "node07.example.invalid: power_groups differs" in refusal(rack)


def test_a_site_with_no_wiring_and_no_budget_gets_the_ceiling(tmp_path):
    (tmp_path / "hosts").write_text("[gpu_nodes]\nnode[1:3].invalid node_profile=rtx4090x4\n")
    assert limits(tmp_path / "hosts") == {450}


def addressed(tmp_path, control, *nodes):
    lines = ["[control]", control, "[gpu_nodes]", *nodes, "[gpu_nodes:vars]", "node_profile=rtx4090x4"]
    (tmp_path / "hosts").write_text("\n".join(lines))
    return tmp_path / "hosts"


@pytest.mark.parametrize(
    ("hosts", "phrase"),
    [
        (["c", "a ansible_host=x.invalid", "b ansible_host=x.invalid ansible_port=22"], "same machine as a"),
        (["c", "a ansible_connection=local", "b ansible_connection=local"], "same machine as a"),
        (["localhost", "a"], "Set power_controller_address"),
        (["c ansible_host=127.0.1.1", "a"], "Set power_controller_address"),
        (["a power_controller_address=::1", "a", "b"], "which on b is the node itself"),
        (["localhost", "a ansible_host=127.0.0.1 ansible_port=2222"], "Set power_controller_address"),
    ],
)
def test_addresses_that_cannot_work_are_refused(tmp_path, hosts, phrase):
    assert phrase in refusal(addressed(tmp_path, *hosts))


@pytest.mark.parametrize(
    "hosts",
    [
        ["c", "a ansible_host=x.invalid", "b ansible_host=x.invalid ansible_port=2222"],
        ["c", *(f"{n} ansible_host=x.invalid ansible_ssh_common_args='-J {n}.invalid'" for n in "ab")],
        ["c", "a ansible_host='{{ later }}'", "b ansible_host='{{ later }}'"],
        ["c ansible_host=x.invalid", "a ansible_host=x.invalid"],
        ["localhost", "localhost"],
        ["localhost", "a ansible_connection=local"],
        ["localhost power_controller_address=c.invalid", "a", "b"],
    ],
)
def test_addresses_that_can_work_are_accepted(tmp_path, hosts):
    assert limits(addressed(tmp_path, *hosts)) == {450}


def test_policies_reach_the_controller_whole_and_are_drawn(rack):
    edit(rack / SHARED, *scheduled(NIGHT, ("'17:00'", "'20:00'", 15000), zone="Europe/Berlin")[1:])
    own = "power_priority: 2, power_idle_watts: 30, power_clock_ceiling_mhz: 2100, power_gpu_teams: [[2, 3]]"
    edit(rack / HOSTS, *node07_with(own)[1:])
    site = load_site([str(rack)])
    assert Site.model_validate_json(site.model_dump_json()).model_dump() == site.model_dump()
    assert site.nodes["node07.example.invalid"].card_idle_watts == 30
    assert (limits(rack), summarize(site)["warnings"]) == ({284}, [])
    for phrase in ("mode dynamic", "22:00 to 06:00  20000 W", "priority 2; team 2+3; clocks up to 2100 MHz"):
        assert phrase in draw(site)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (scheduled(("00:00", "'24:00'", 18000)), "covers the whole day"),
        (group_with("emergency_budget_watts: 18000"), "an emergency keeps that"),
        (group_with("mode: observe, ups: {name: ups, host: ups.invalid}"), "nothing is shed"),
    ],
)
def test_a_policy_with_no_effect_is_a_warning(rack, change, phrase):
    edit(rack / SHARED, *change[1:])
    assert phrase in " ".join(summarize(load_site([str(rack)]))["warnings"])


@pytest.mark.parametrize(
    ("watts", "phrase"),
    [
        (9000, "9000 W, and no work stops"),
        (8500, "work stops on node09.example.invalid, node08.example.invalid."),
        (4500, "power off node09.example.invalid."),
    ],
)
def test_check_shows_what_an_emergency_would_stop(rack, capsys, watts, phrase):
    edit(rack / SHARED, *group_with(f"emergency_budget_watts: {watts}")[1:])
    edit(rack / HOSTS, "node10.example.invalid: {", "node10.example.invalid: {power_priority: 1, ")
    check([str(rack)])
    assert phrase in capsys.readouterr().out


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("powr_feeds", "power_feeds"),
        ("Power-Feeds", "power_feeds"),
        ("node_porfile", "node_profile"),
        ("gateway_prot", "gateway_port"),
        ("nvidia_drivers_verison", "nvidia_driver_version"),
        ("power_controller_prt", "power_controller_port"),
        ("power_budget", "power_budget_watts"),
        ("power_controller_host", None),
        ("gateway_host", None),
        ("node_exporter_version", None),
        ("node_provider", None),
        ("node_role", None),
        ("power_outlet", None),
    ],
)
def test_slips_are_told_from_other_variables(tmp_path, typed, meant):
    spec = tmp_path / "roles/any/meta/argument_specs.yml"
    spec.parent.mkdir(parents=True)
    options = {name: {} for name in ("gateway_port", "nvidia_driver_version", "dcgm_exporter_version")}
    spec.write_text(json.dumps({"argument_specs": {"main": {"options": options}}}))
    ours = {"power_feeds", "node_profile", "power_budget_watts", "power_controller_port"}
    assert intended_variable(typed, role_variables(tmp_path) | ours) == meant


def test_check_prints_the_reference_rack_as_json():
    result = run_check("-i", CHECKOUT / "inventory/example", "--json")
    summary = json.loads(result.stdout)
    assert (result.returncode, result.stderr) == (0, "")
    assert [node["safe_limits_watts"] for node in summary["nodes"].values()] == [[329] * 4] * 10
    assert summary["circuits"]["L1"]["headroom_watts"] == round(5888 - (14 * 329 + 800) / 0.92, 1)


def test_check_exits_2_with_only_the_message(rack):
    edit(rack / HOSTS, NODE07, NODE07[:-1])
    result = run_check("-i", rack, "--json")
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)


def test_the_manual_shows_the_real_drawing():
    lines = draw(load_site([str(CHECKOUT / "inventory/example")])).splitlines()
    assert "\n".join(lines[:9]) in (CHECKOUT / "docs/reference/inventory.md").read_text()
