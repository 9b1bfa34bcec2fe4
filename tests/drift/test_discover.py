"""From a made-up /sys through the module's copy to a draft, which is then pasted in."""

import csv
import runpy
import struct

import pytest
import yaml
from pydantic import ValidationError

from qual.checks.host import describe_host
from qual.errors import InputError
from rackwright.collection import collection_root
from rackwright.discovery import profiles, report
from rackwright.discovery.fleet import draft_nodes
from rackwright.discovery.hosts import joined, parse_targets
from rackwright.discovery.snapshot import PATTERNS, Snapshot
from rackwright.drift.survey import Answer
from rackwright.lab.simulator.host import write_host
from rackwright.lab.simulator.node import SimulatedNode
from rackwright.provision.state import Gpu
from rackwright.site.inventory import load_site
from rackwright.site.variables import site_variables
from tests.provision.nodes import HWE, node
from tests.qual.host_tree import Tree, dimm, smbios

copy_of = runpy.run_path(str(collection_root() / "plugins/modules/node_hardware.py"))["snapshot"]
CONTROL = "control: {hosts: {jump.invalid: }}\n"
WIRED = "power_circuits: {L1: {watts: 9000}, L2: {watts: 9000}}\npower_groups: {rack1: {}}\n"
PACKAGES = dict.fromkeys(["libnvidia-compute", "nvidia-dkms-open"], "595.84-1")


class Server(Tree):
    def cards(self, count=4, device="0x2684", slot_speed="16.0", slot_width=16, first=1):
        for bus in range(first, first + count):
            port, card = f"0000:00:{bus:02x}.1", f"0000:{bus:02x}:00.0"
            self.pci(port, vendor="0x1022", kind="0x060400")
            self.pci(port, card, device=device)
            folder = f"sys/devices/pci0000:00/{port}"
            self.write(folder, max_link_speed=f"{slot_speed} GT/s PCIe", max_link_width=slot_width)
            idle = {"current_link_speed": "2.5 GT/s PCIe", "current_link_width": slot_width}
            self.write(f"{folder}/{card}", max_link_speed="16.0 GT/s PCIe", max_link_width=16, **idle)
        return self

    def supplies(self, *watts):
        records = [smbios(39, struct.pack("<8xHH", each, 0b10)) for each in watts]
        self.firmware(
            *(dimm(channel) for channel in "ABCDEFGH"), *records, smbios(39, struct.pack("<8xHH", 800, 0))
        )
        return self

    def answer(self, limit_watts=480, lowest="", driver="595.84", **fields):
        gpus = [
            Gpu(
                bus_id=each.bus_id,
                uuid="GPU-1",
                name="Card",
                limit_watts=limit_watts,
                persistent=False,
                driver_version="",
            )
            for each in self.describe().gpus
        ]
        state = node(PACKAGES if driver else {}, driver, **{"gpus": gpus if driver else []} | fields)
        results = {
            "state": state.for_roles(),
            "snapshot": copy_of(self.root, PATTERNS),
            "lowest_limits": lowest,
        }
        return Answer(results, problem=None)


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path / "server").reference()


@pytest.fixture
def adopt(write_site):
    """Discovers, pastes the draft in, checks it, and holds each node to its profile."""

    def adopt(answers, shared=WIRED, hosts=""):
        inventory = write_site(CONTROL + hosts, shared)
        targets = parse_targets(list(answers))
        with joined([str(inventory)], targets) as site:
            shared_variables = site_variables(site.inventory.hostvars, targets[0].name)
        by_name = {target.name: answer for target, answer in zip(targets, answers.values(), strict=True)}
        found = draft_nodes(targets, by_name, site, shared_variables)
        *new_profiles, lines = report.as_yaml(found).split("---\n")[1:]
        pasted = inventory.with_name("pasted")
        (pasted / "group_vars").mkdir(parents=True)
        (pasted / "group_vars/all.yml").write_text(shared + "".join(new_profiles))
        (pasted / "hosts.yml").write_text(CONTROL + lines)
        checked = load_site([str(pasted)])
        for name, draft in found.nodes.items():
            assert not list(
                profiles.misfits(checked.nodes[name].profile, draft.machine, by_name[name].state())
            )
        return found, checked

    return adopt


def test_the_copy_reads_like_the_machine(tmp_path, server):
    simulated = SimulatedNode.model_validate({"gpus": [{"model": "rtx4090"}, {"model": "h100"}]})
    write_host(simulated, tmp_path / "simulated", seed="seed", driver_version="590.48.01")
    server.cards().disk("sdb", 64, bus="usb1/1-1", model="Stick")
    for root in (tmp_path / "simulated", server.root):
        with Snapshot.model_validate(copy_of(root, PATTERNS)).as_tree() as copy:
            assert describe_host(copy) == describe_host(root).model_copy(update={"boot_id": None})


@pytest.mark.parametrize(
    "wrong", [{"files": {"../x": ""}}, {"folders": ["/etc/x"]}, {"links": {"a": "b/../.."}}]
)
def test_no_path_leads_out_of_the_copy(wrong):
    with pytest.raises(ValidationError):
        Snapshot.model_validate({"folders": [], "links": {}, "files": {}} | wrong)


def test_the_reference_node_gets_its_built_in_profile_though_its_links_are_idle(server, adopt):
    found, _ = adopt(
        {"me@a.invalid:2222": server.cards().answer(), "off.invalid": Answer(problem="No route.")}
    )
    draft = found.nodes["a.invalid"]
    assert draft.variables == {
        "ansible_user": "me",
        "ansible_port": 2222,
        "node_profile": "rtx4090x4",
        "nvidia_driver_version": "595.84",
        "system_kernel_line": "6.8",
        "power_group": "rack1",
        "power_feeds": {"A": "L1", "B": "L2"},
    }
    assert draft.to_fill_in.keys() == {"node_profile", "power_group", "power_feeds"}
    assert (found.exit_code, report.problems(found)) == (3, ["off.invalid: No route."])
    assert list(csv.reader(report.as_csv(found).splitlines())) == [
        ["name", "address", "profile", "group", "feed_a", "feed_b"],
        ["a.invalid", "a.invalid:2222", "rtx4090x4", "rack1", "", ""],
    ]


@pytest.mark.parametrize(
    ("build", "expected", "unknown"),
    [
        (lambda s: s.cards(2).answer(), {"gpu": "rtx4090", "gpu_count": 2, "power_limit_watts": 450}, []),
        (
            lambda s: s.cards().answer(limit_watts=300),
            {"power_limit_watts": 300, "power_floor_watts": 150},
            [],
        ),
        (
            lambda s: s.cards(slot_speed="8.0", slot_width=8).answer(),
            {"pcie": {"generation": 3, "width": 8}},
            [],
        ),
        (lambda s: s.memory(251) or s.cards().answer(), {"memory": {"gib": 251, "dimms": 8}}, []),
        (
            lambda s: s.cpus(model="{{ 1 }} #") or s.cards().answer(),
            {"cpu": {"model": "{{ 1 }} #", "cores": 32}},
            [],
        ),
        (
            lambda s: s.cards(2, "0x2b85").answer(driver=None),
            {"power_limit_watts": 450, "power_floor_watts": 400},
            [],
        ),
        (
            lambda s: s.cards(8, "0x2330").answer(700, "200.00\n"),
            {"gpu": "H100 SXM", "power_floor_watts": 200},
            [],
        ),
        (
            lambda s: s.cards(1, "0x2685").answer(425),
            {"gpu": "Card", "power_floor_watts": 425},
            ["power_floor_watts"],
        ),
        (
            lambda s: s.cards(1, "0x2685").answer(driver=None),
            {"gpu": "PCI 10de:2685"},
            ["power_limit_watts", "power_floor_watts"],
        ),
        (
            lambda s: s.cards().supplies(1200, 1200).answer(),
            {
                "supplies": {
                    "A": {"watts": 1200, "gpus": [0, 1], "host": True},
                    "B": {"watts": 1200, "gpus": [2, 3], "host": False},
                }
            },
            [],
        ),
    ],
    ids=[
        "two",
        "lowered",
        "risers",
        "mirrored",
        "braces",
        "bare",
        "h100",
        "unknown",
        "unknown, bare",
        "supplies",
    ],
)
def test_a_node_that_no_profile_fits_gets_a_whole_one(server, adopt, build, expected, unknown):
    found, site = adopt({"a.invalid": build(server)})
    fields = site.nodes["a.invalid"].profile.model_dump()
    assert {key: fields[key] for key in expected} == expected
    (draft,) = found.profiles.drafted.values()
    assert draft.to_fill_in.keys() == {"host_watts", "supply_efficiency", "supplies", *unknown}
    assert report.as_yaml(found).count("FILL IN:") == len(draft.to_fill_in)
    assert found.exit_code == 0


@pytest.mark.parametrize("watts", [(0x8000, 1600), (0, 0)])
def test_supplies_that_the_firmware_does_not_know_are_not_believed(server, adopt, watts):
    found, _ = adopt({"a.invalid": server.cards().supplies(*watts).answer()})
    assert found.nodes["a.invalid"].to_fill_in["node_profile"].startswith("its supplies could not be read")


def test_like_nodes_share_a_draft_and_unlike_ones_do_not(server, adopt):
    server.cards(2)
    found, _ = adopt(
        {"a.invalid": server.answer(), "b.invalid": server.answer(300), "yes": server.answer()}, ""
    )
    assert [each.variables["node_profile"] for each in found.nodes.values()] == [
        "rtx4090x2_1",
        "rtx4090x2_2",
        "rtx4090x2_1",
    ]


def test_a_host_of_the_inventory_keeps_its_profile_and_feeds(server, adopt):
    line = "{node_profile: rtx4090x4, power_feeds: {A: L2, B: L2}}"
    hosts = f"gpu_nodes:\n  hosts:\n    a.invalid: {line}\n    unfinished.invalid:\n"
    found, site = adopt(
        {"a.invalid": server.cards().answer()},
        "power_circuits: {L1: {watts: 9000}, L2: {watts: 9000}}\n",
        hosts,
    )
    assert (found.nodes["a.invalid"].to_fill_in, site.nodes["a.invalid"].feeds) == (
        {},
        {"A": "L2", "B": "L2"},
    )
    assert len(report.as_csv(found).splitlines()) == 1


@pytest.mark.parametrize(
    ("fields", "variables"),
    [
        ({"kernel": HWE}, {"system_kernel_line": "6.14", "system_kernel_packages": []}),
        ({"kernel": "6.12.48+deb13-amd64", "platform": "debian-13"}, {}),
    ],
)
def test_the_kernel_line_that_it_runs_stays(server, adopt, fields, variables):
    found, _ = adopt({"a.invalid": server.cards().answer(**fields)})
    line = yaml.safe_load(report.as_yaml(found))["gpu_nodes"]["hosts"]["a.invalid"]
    assert {key: value for key, value in line.items() if "kernel" in key} == variables


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda s: s.answer(driver="550.120"), "too old"),
        (lambda s: s.answer(platform="ubuntu-22.04"), "It runs ubuntu-22.04"),
        (lambda s: s.answer(driver=None, secure_boot=True), "Secure Boot"),
        (lambda s: s.cards(1, "0x2204", first=5).answer(350), "mixes RTX 3090, RTX 4090"),
    ],
)
def test_what_would_stop_site_yml_is_said_now(server, adopt, build, words):
    found, _ = adopt({"a.invalid": build(server.cards())})
    assert found.exit_code == 1
    assert words in report.problems(found)[0]


def test_the_systems_disk_is_found_under_lvm_and_named_as_udev_does(server, adopt):
    server.write("proc", mounts="/dev/mapper/vg-root / ext4 rw 0 0\n/dev/nvme0n1 /scratch xfs rw 0 0")
    server.write("sys/block/sda", dev="8:0")
    server.write("sys/block/sda/sda3", partition=3)
    server.write("sys/block/dm-0/dm", name="vg-root")
    server.link("sys/block/dm-0/slaves/sda3", "sys/block/sda/sda3")
    server.write("run/udev/data", **{"b8:0": "E:ID_SERIAL_SHORT=SATA01\nE:ID_SERIAL=Boot_SATA01"})
    draft = adopt({"a.invalid": server.cards().answer()})[0].nodes["a.invalid"]
    assert draft.variables["install_os_disk_serial"] == "Boot_SATA01"
    assert [(disk.serial, disk.holds_root) for disk in draft.machine.disks] == [
        ("NVME01", False),
        ("Boot_SATA01", True),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "-oProxyCommand=x",
        "-l@a",
        "a b",
        "a;b",
        "{{ x }}",
        "node[1:9]",
        "a,b",
        "*",
        "a:0",
        "a:b",
        "../a",
        "..",
        "@a",
        "a\n",
    ],
)
def test_a_host_is_only_ever_a_name(text):
    with pytest.raises(InputError, match="is not a host"):
        parse_targets([text])


def test_a_group_is_no_host(write_site):
    with (
        pytest.raises(InputError, match="control is a group"),
        joined([str(write_site(CONTROL))], parse_targets(["control"])),
    ):
        pass
