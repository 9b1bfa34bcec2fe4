"""`rackwright import`, from the file to what Ansible then reads."""

import json
import os
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qual.errors import InputError
from rackwright.arrival.hosts_file import HostsFiles, write_drafts
from rackwright.cli.app import app
from rackwright.site.inventory import load_site, read_inventory

EXAMPLE = Path(__file__).resolve().parents[2] / "inventory/example"
HEADER = "name,address,profile,group,feed_a,feed_b\n"


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(EXAMPLE, tmp_path / "inventory"), "hosts.yml")


def run(rows, *options, inventory="inventory", header=HEADER):
    Path("new.csv").write_text(header + rows)
    arguments = ["import", "new.csv", "-i", inventory, *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def everything():
    return {path: path.read_bytes() for path in Path("inventory").rglob("*") if path.is_file()}


def refusal(rows, **options):
    before = everything()
    with pytest.raises(InputError) as raised:
        run(rows, **options)
    assert everything() == before
    return str(raised.value)


def nodes():
    return load_site([str(Path("inventory").absolute())]).nodes


def test_it_adds_lines_shows_them_and_changes_nothing_the_second_time(hosts):
    before, rows = hosts.read_text(), "a.invalid,b.invalid:2222,RTX4090X4,Rack1,l3,L1\nc.invalid,,,,,\n"
    shown = run(rows, "--dry-run")
    assert hosts.read_text() == before
    assert "Would add 2 nodes" in shown

    shown = run(rows)
    added = [
        "    a.invalid: {ansible_host: b.invalid, ansible_port: 2222, power_feeds: {A: L3, B: L1}}\n",
        "    c.invalid: {power_feeds: {A: L2, B: L3}}\n",
    ]
    assert hosts.read_text() == before + "".join(added)
    assert all(f"+{line}" in shown for line in added)
    assert "Cable the supplies exactly so" in shown
    assert "c.invalid  supply A to L2, supply B to L3" in shown
    assert "329 W -> 266 W" in shown  # (16,490 W x 0.92 - 12 x 200 W) / 48

    stamp = hosts.stat()
    again = json.loads(run(rows, "--json"))
    assert (again["written"], again["added"], again["already_present"]) == (
        False,
        [],
        ["a.invalid", "c.invalid"],
    )
    assert (hosts.stat().st_ino, hosts.stat().st_mtime_ns) == (stamp.st_ino, stamp.st_mtime_ns)


def test_every_wrong_row_is_named_at_once(hosts):
    rows = {
        "good,,,,,": None,
        "{{ x }},,,,,": "is not a host's name",
        "a[1:3],,,,,": "is not a host's name",
        "x:22,,,,,": "as a host and a port",
        "control,,,,,": "that of a group",
        ",h.invalid,,,,": "it has no name",
        "GOOD,,,,,": "line 2 has that name too",
        "jump.example.invalid,,,,,": "no GPU node",
        "b,{{ x }},,,,": "neither a host name nor an IP address",
        "c,127000000001,,,,": "neither a host name nor an IP address",
        "d,-oProxyJump,,,,": "neither a host name nor an IP address",
        "e,Node02.example.invalid,,,,": "the same machine as node02.example.invalid",
        "f,,h200,,,": 'profile "h200" does not exist',
        "g,,,rack9,,": 'group "rack9" does not exist. Groups: rack1.',
        "h,,,,L4\x1b[2J,": r'feed_a is circuit "L4\x1b[2J", which does not exist. Circuits: mains, L1',
        "i,,,,L1,L2,L3": "more cells than the header",
        "NODE01.example.invalid,,,,L1,L3": "has it already, with supply B on L2, not L3",
        "node02.example.invalid,,rtx4090x8,,,": "has it already, with profile rtx4090x4, not rtx4090x8",
    }
    *lines, last = refusal("\n".join(rows)).splitlines()
    expected = [(number, cause) for number, cause in enumerate(rows.values(), 2) if cause]
    for line, (number, cause) in zip(lines, expected, strict=True):
        assert line.startswith(f"new.csv:{number}: ")
        assert cause in line
    assert last == "Nothing was written."


def test_wiring_under_another_title_does_not_lose_to_a_proposal(hosts):
    lines = refusal("a,l1,L1,\nb,,,L2 / L3\nc,,,spare", header="name,PSU A,PSU B,\n").splitlines()
    assert lines[0].startswith('new.csv:2: a: a feed is blank, and column "PSU A", which is not read, names')
    assert lines[1].startswith("new.csv:3: b: a feed is blank")
    assert len(lines) == 3
    assert "Added 1 node" in run("a,L1,L2,was on L3", header="name,feed_a,feed_b,Notes\n")


def test_names_that_yaml_would_read_as_something_else_stay_names(hosts):
    names = ["yes", "007", "1e3", "null", "1.10"]
    run("\n".join(names))
    assert list(nodes())[10:] == names


def test_nodes_whose_floors_do_not_fit_are_refused_by_the_site_model(hosts):
    assert "the floors do not fit" in refusal("\n".join(f"n{number}" for number in range(20)))


def test_host_vars_count_and_are_not_overridden_in_silence(hosts):
    Path("inventory/host_vars").mkdir()
    Path("inventory/host_vars/big.yml").write_text("node_profile: rtx4090x8\n")
    assert "host_vars would give it profile rtx4090x8, not rtx5090x4" in refusal("big,,rtx5090x4")
    run("big,L1,L1", header="name,feed_a,feed_d\n")
    feeds = nodes()["big"].feeds
    assert (feeds["A"], feeds["D"], {feeds["B"], feeds["C"]}) == ("L1", "L1", {"L2", "L3"})


def test_supplies_of_any_name_and_number_and_circuits_of_any_name(hosts):
    profile = "gpu: rtx4090, gpu_count: 1, power_limit_watts: 450, power_floor_watts: 150, host_watts: 0"
    supplies = "supply_efficiency: 1, supplies: {PSU1: {watts: 900, gpus: [0], host: true}}"
    Path("inventory/group_vars/all.yml").write_text(
        f"node_profiles: {{one: {{{profile}, {supplies}}}}}\n"
        'power_circuits: {"{{ x }}": {watts: 900}, 2: {watts: 900}}'
    )
    hosts.write_text("gpu_nodes:\n  hosts:\n")
    assert "profile one has no supply for feed_b" in refusal("a,,one,,2,2")
    run("a,,one,,2,\nb,,one,,,")
    assert [each.feeds for each in nodes().values()] == [{"PSU1": "2"}, {"PSU1": "{{ x }}"}]


def test_a_site_with_no_wiring_gets_none(hosts):
    shutil.rmtree("inventory/group_vars")
    hosts.write_text("control:\n  hosts:\n    jump.invalid:\n")
    assert "it has no profile" in refusal("a")
    assert "None is declared: add it to power_circuits" in refusal("a,,rtx4090x4,,L1,L2")
    assert "Cable" not in run("a,,rtx4090x4", inventory="inventory/hosts.yml")
    assert hosts.read_text().endswith("gpu_nodes:\n  hosts:\n    a: {node_profile: rtx4090x4}\n")


def test_child_groups_in_other_files_and_host_ranges(hosts):
    hosts.write_text("all:\n  children:\n    gpu_nodes:\n      children: {rack1: , loose: }\n")
    rack = Path("inventory/rack.yml")
    rack.write_text(
        "rack1:\n  vars: {node_profile: rtx4090x4, power_group: rack1}\n"
        "  hosts:\n    n[01:03]: {power_feeds: {A: L1, B: L2}}\n"
    )
    result = json.loads(run("n02,,,rack1,L1,L2\nn04,,,rack1,,\nn05,,rtx4090x4,loose,,", "--json"))
    assert (result["added"], result["already_present"]) == (["n04", "n05"], ["n02"])
    assert result["warnings"] == ["no group's budget counts n05. Set power_group if one should."]
    groups = read_inventory([str(hosts.parent)]).groups
    assert (groups["rack1"], groups["loose"]) == (["n01", "n02", "n03", "n04"], ["n05"])


def test_a_short_name_beside_its_full_name_is_warned_of(hosts):
    assert "node01 and node01.example.invalid are counted as two machines" in run("node01", "--dry-run")


def test_an_old_sheet_brings_no_retired_node_back(hosts):
    Path("inventory/retired.txt").write_text("node01.example.invalid\ngone\n")
    result = json.loads(run("node01.example.invalid\ngone\nnew", "--json"))
    assert result["added"] == ["new"]
    assert result["warnings"] == ["left out, since retired.txt lists them: node01.example.invalid, gone."]
    assert "gone" not in hosts.read_text()


def test_hosts_that_a_merge_key_brought_are_not_lost(hosts):
    old = "{node_profile: rtx4090x4, power_feeds: {A: L1, B: L2}}"
    hosts.write_text(f"old: &old\n  hosts:\n    a: {old}\ngpu_nodes:\n  <<: *old\n")
    assert "hosts.yml:5: a new key hosts could hide a merged one" in refusal("b,,rtx4090x4")


def test_mode_owner_symlink_and_line_ends_are_kept(hosts):
    real, before = Path("real.yml"), hosts.read_bytes().replace(b"\n", b"\r\n")
    real.write_bytes(before)
    real.chmod(0o640)
    owner = (12345, 12346) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(real, *owner)
    hosts.unlink()
    hosts.symlink_to("../real.yml")
    run("a,,,,L1,L2")
    assert hosts.is_symlink()
    assert real.read_bytes() == before + b"    a: {power_feeds: {A: L1, B: L2}}\r\n"
    assert (real.stat().st_mode & 0o777, real.stat().st_uid, real.stat().st_gid) == (0o640, *owner)


def test_an_edit_made_meanwhile_is_not_lost(hosts):
    drafts = HostsFiles(["inventory"]).drafts({"gpu_nodes": {"a": {}}})
    hosts.write_text("# mine")
    with pytest.raises(InputError, match="changed meanwhile"):
        write_drafts(drafts)
    assert hosts.read_text() == "# mine"


def test_an_ini_file_is_refused_and_the_cure_works(hosts):
    hosts.unlink()
    Path("inventory/hosts").write_text("[gpu_nodes]\n[control]\njump.invalid\n")
    assert "inventory/hosts: only a YAML or JSON inventory" in refusal("a,,rtx4090x4")
    hosts.write_text("gpu_nodes:\n")
    run("a,,rtx4090x4")
    assert list(nodes()) == ["a"]


def test_a_vault_is_refused(hosts):
    hosts.write_text("$ANSIBLE_VAULT;1.1;AES256\n3132\n")
    assert "vault" in refusal("a").lower()
    with pytest.raises(InputError, match="ansible-vault decrypt"):
        HostsFiles(["inventory"]).drafts({"gpu_nodes": {"a": {}}})
