"""A node as site.yml leaves it, with one thing changed at a time."""

import json

import pytest

from qual.errors import InputError
from rackwright.cli.login import progress_unless_asked
from rackwright.collection import collection_root
from rackwright.drift import report
from rackwright.drift.expected import UNATTENDED_PATH, ExpectedSoftware
from rackwright.drift.findings import NodeDrift
from rackwright.drift.fleet import compare
from rackwright.drift.limit import limited_nodes
from rackwright.drift.parking import shares_with_parking
from rackwright.drift.survey import Answer, parse_answers
from rackwright.power.messages import Share
from rackwright.provision.qualification import plan_qualification
from rackwright.provision.state import AgentAnswer, Gpu, Package, Unit
from rackwright.site.inventory import read_inventory
from rackwright.site.model import Group
from rackwright.site.variables import site_from_variables
from tests.provision.nodes import GA, HWE, node
from tests.site.sites import one_circuit_site

NAME, DRIVER, NEWER = "a.invalid", "590.48.01", "595.84"
SITE, UPGRADE = (f"ansible-playbook {each}.yml --limit {NAME}" for each in ("site", "playbooks/upgrade"))
BUSES = [f"0000:0{number + 1}:00.0" for number in range(4)]
AGENT, RUNS = "rackwright-agent.service", Unit(state="active", enablement="enabled")
DRIVER_PIN = "/etc/apt/preferences.d/rackwright-nvidia-driver.pref"
HOSTS = """
control: {hosts: {jump.invalid: }}
gpu_nodes:
  vars: {node_profile: rtx4090x4}
  hosts:
    a.invalid:
    newer.invalid: {nvidia_driver_version: "{{ chosen }}", chosen: 595.84}
    degraded.invalid: {node_disabled_gpus: [1]}
    broken.invalid: {nvidia_driver_version: "{{ nowhere }}"}
    named.invalid: {system_kernel_version: 6.8.0-94-generic}
"""


def cards(limit_watts=450, uuids="abcd", buses=BUSES, off=""):
    return [
        Gpu(
            bus_id=bus_id,
            uuid=f"GPU-{uuid}",
            name="RTX",
            limit_watts=limit_watts,
            persistent=uuid not in off,
            driver_version=DRIVER,
        )
        for bus_id, uuid in zip(buses, uuids, strict=True)
        if uuid != "-"
    ]


def share(watts=450, **fields):
    return Share(epoch=1, version=1, limits_watts=(watts,) * 4, **fields)


def agent(limit_watts, granted_watts):
    return AgentAnswer(
        limits_watts=dict.fromkeys(BUSES, limit_watts), granted_watts=dict.fromkeys(BUSES, granted_watts)
    )


class Fleet:
    def __init__(self, folder):
        (folder / "hosts.yml").write_text(HOSTS)
        self.inventory = read_inventory([str(folder)])
        self.site = site_from_variables(self.inventory.groups, self.inventory.hostvars)
        self.roles = ExpectedSoftware(self.inventory)
        self.wanted = self.roles.software(NAME, node())

    def provisioned(self, name=NAME):
        packages = dict.fromkeys(["libnvidia-compute", "nvidia-dkms-open"], f"{DRIVER}-0ubuntu1 held")
        packages |= dict.fromkeys(self.wanted.toolkit_packages, f"{self.wanted.toolkit} held")
        packages |= dict.fromkeys(["linux-generic", f"linux-headers-{GA}"], "6.8.0-90.91")
        state = node(
            packages,
            DRIVER,
            gpus=cards(),
            pins=self.wanted.pins,
            bound_bus_ids=BUSES,
            in_service=True,
            stored_share=share(),
            agent_answer=agent(450, 450),
            units={AGENT: RUNS, "nvidia-persistenced.service": Unit(state="active", enablement="static")},
        )
        own = self.site.nodes[name]
        plan = plan_qualification(state, {}, own.profile.model_dump(mode="json"), False, own.disabled_gpus)
        state.qualified_as = {"subject": plan.subject, "verdict": "pass", "report_sha256": "0"}
        return state

    def drift(self, name=NAME, safe_watts=450, parking_watts=(), **changes):
        """A table among the changes is merged in, and None in it takes an entry out."""
        state = self.provisioned(name)
        for field, value in changes.items():
            if isinstance(value, dict):
                value = {key: each for key, each in (getattr(state, field) | value).items() if each}
            setattr(state, field, value)
        answer = Answer({"state": state.for_roles()}, problem=None)
        own = self.site.nodes[name]
        return NodeDrift.of(compare(name, answer, own, [safe_watts] * 4, self.roles, parking_watts))


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return Fleet(tmp_path_factory.mktemp("inventory"))


def held(version):
    return Package(version=version, held=True)


NEWER_PACKAGES = dict.fromkeys(["libnvidia-compute", "nvidia-dkms-open"], held(f"{NEWER}-1"))
STOPPED = {"units": {AGENT: Unit(state="inactive", enablement="enabled")}, "agent_answer": None}


@pytest.mark.parametrize(
    ("changes", "found", "cure"),
    [
        (
            {"packages": {"libnvidia-compute": Package(version=f"{DRIVER}-0ubuntu1")}},
            {"holds": "not held: libnvidia-compute"},
            SITE,
        ),
        ({"unfinished_packages": ["vim"]}, {"packages": "half installed: vim"}, SITE),
        ({"dpkg_interrupted": True}, {"packages": "interrupted"}, SITE),
        ({"pins": {DRIVER_PIN: None}}, {"pin": "missing"}, SITE),
        ({"packages": {"libnvidia-container1": None}}, {"toolkit": "missing (libnvidia-container1)"}, SITE),
        (
            {"packages": {"nvidia-container-toolkit": held("1.21.0-1")}},
            {"toolkit": "1.21.0-1 (nvidia-container-toolkit)"},
            UPGRADE,
        ),
        ({"packages": {f"linux-headers-{GA}": None}}, {"kernel": "not installed"}, SITE),
        (
            {"next_kernel": "6.8.0-94-generic"},
            {"reboot": "would boot 6.8.0-94"},
            f"{UPGRADE} -e system_kernel_version=newest",
        ),
        (
            {"loaded_driver": NEWER, "gpus": []},
            {"module": "a reboot is pending", "qualification": "driver changed"},
            SITE,
        ),
        (
            {"packages": {"linux-generic-hwe-24.04": Package(version="6.14")}},
            {"kernel": "linux-generic-hwe-24.04"},
            SITE,
        ),
        ({"running_kernel": HWE, "next_kernel": HWE}, {"kernel": f"runs {HWE}"}, UPGRADE),
        (
            {"next_kernel": HWE, "next_kernel_driver": None},
            {"kernel": f"would boot {HWE}", "next module": "do not reboot"},
            SITE,
        ),
        (
            {"packages": NEWER_PACKAGES, "running_kernel_driver": NEWER},
            {"driver": "595.84-1", "module": "a reboot is pending"},
            SITE,
        ),
        (
            {"upgrade_unfinished": True, "drained_for": "upgrade"},
            {"upgrade": "half done", "service": "drained: upgrade"},
            UPGRADE,
        ),
        ({"drained_for": "planned work"}, {"service": "drained: planned work"}, "playbooks/undrain.yml"),
        (STOPPED, {"agent": "stopped"}, SITE),
        (STOPPED | {"gpus": cards(480)}, {"agent": "stopped", "limit": "480 W on GPU 0, GPU 1"}, SITE),
        ({"units": {AGENT: Unit(state="active", enablement="disabled")}}, {"agent": "disabled"}, SITE),
        ({"agent_answer": None}, {"agent": "does not answer"}, "journalctl"),
        ({"agent_answer": agent(450, 300)}, {"limit": "450 W on GPU 0"}, SITE),
        ({"agent_answer": agent(500, 500)}, {"limit": "500 W on GPU 0"}, SITE),
        ({"safe_watts": 329}, {"share": "450 W"}, SITE),
        ({"gpus": cards(off="c")}, {"persistence": "off on GPU 2"}, SITE),
        ({"gpus": cards(uuids="abxd")}, {"gpu swapped": "GPU-x"}, SITE),
        ({"gpus": cards(uuids="ab-d")}, {"gpu missing": "does not list it"}, "node_disabled_gpus"),
        ({"gpus": cards(uuids="abdc")}, {"gpu moved": f"GPU-c, from {BUSES[2]}"}, SITE),
        (
            {"gpus": cards(buses=[*BUSES[:3], "0000:09:00.0"])},
            {"gpu moved": f"GPU-d, from {BUSES[3]}"},
            "rebind",
        ),
        ({"gpus": cards(uuids="abcde", buses=[*BUSES, "0000:09:00.0"])}, {"gpu added": "GPU-e"}, "rebind"),
        ({"qualified_as": None}, {"qualification": "it has no pass"}, SITE),
        (
            {"qualified_as": None, "gpus": cards(uuids="abc-")},
            {"gpus": "3 answer", "qualification": "no pass"},
            SITE,
        ),
        ({"in_service": False}, {"service": "not enrolled"}, SITE),
        ({"platform": "ubuntu-22.04"}, {"system": "ubuntu-22.04"}, "install_os"),
    ],
    ids=lambda each: "+".join(each) if isinstance(each, dict) else "",
)
def test_a_change_shows_alone_with_its_cure(fleet, changes, found, cure):
    drift = fleet.drift(**changes)
    shown = {each.topic: each.found for each in drift.differences}
    assert (drift.result, shown.keys()) == ("drift", found.keys())
    assert all(words in shown[topic] for topic, words in found.items()), shown
    assert all(cure in each.cure for each in drift.differences), drift


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({}, None),
        ({"safe_watts": 329, "stored_share": share(329), "agent_answer": agent(450, 450)}, None),
        ({"gpus": cards(150), "agent_answer": agent(150, 150)}, None),
        ({"agent_answer": agent(200, 450)}, None),
        ({"name": "degraded.invalid", "gpus": cards(uuids="a-cd"), "gpu_error": "GPU1 is lost"}, None),
        ({"name": "degraded.invalid", "gpus": cards(off="b")}, None),
        ({"stored_share": share(300), "under_operators_budget": True}, "power budget"),
        ({"stopped_for": "maintenance"}, "maintenance"),
        ({"reboot_required": True}, "asks for a reboot"),
    ],
    ids=["as left", "lease", "loan", "sweep", "disabled, gone", "disabled", "budget", "maintenance", "libc"],
)
def test_what_the_product_does_by_itself_is_no_drift(fleet, changes, note):
    drift = fleet.drift(**changes)
    assert (drift.result, [note in each for each in drift.notes]) == ("same", [True] if note else []), drift


@pytest.mark.parametrize(
    "changes",
    [
        {"gpus": [], "gpu_error": "nvidia-smi gives no answer", "timed_out": ["nvidia-smi"]},
        {"agent_answer": agent(None, 450)},
        {"timed_out": ["dpkg-query"], "packages": {"libnvidia-compute": None}},
        {"read_as_root": False},
    ],
)
def test_what_could_not_be_read_is_neither_drift_nor_its_absence(fleet, changes):
    assert fleet.drift(**changes).result == "unmeasured"


def test_only_the_shares_that_parking_explains_are_no_drift(fleet):
    def shares_beside(held):
        site = one_circuit_site(*"abcd", watts=20_000)
        site = site.model_copy(update={"groups": {"rack1": Group(budget_watts=7800)}})
        answers = {
            name: Answer({"state": node(stored_share=each).for_roles()}, problem=None)
            for name, each in {"a": share(), "d": held}.items()
        }
        return shares_with_parking(site, answers | {"b": Answer({}, problem="It is off.")})

    assert shares_beside(share(398, stop="maintenance")) == shares_beside(share(150)) == {}
    shares_watts = shares_beside(share(150, stop="maintenance"))
    assert (shares_watts["a"], shares_watts["d"]) == ((450,) * 4, (150,) * 4)
    drift = fleet.drift(safe_watts=398, parking_watts=shares_watts["a"])
    assert (drift.result, "are parked" in drift.notes[0]) == ("same", True)
    assert fleet.drift(safe_watts=398, parking_watts=(420,) * 4).result != "same"


@pytest.mark.parametrize(("in_emergency", "phrase"), [(True, "An emergency has"), (False, "its turn")])
def test_a_node_that_waits_for_its_turn_is_in_no_emergency(fleet, in_emergency, phrase):
    (note,) = fleet.drift(stopped_for="emergency", in_emergency=in_emergency).notes
    assert phrase in note


def test_a_driver_in_the_inventory_beats_the_roles_default_also_in_the_pin(fleet):
    found = {each.topic: each for each in fleet.drift("newer.invalid").differences}
    assert (found["driver"].expected, found["module"].expected) == (NEWER, NEWER)
    assert (found["pin"].expected, found["pin"].found) == (
        f"{DRIVER_PIN}: Pin: version {NEWER}-*",
        f"Pin: version {DRIVER}-*",
    )
    assert {each.cure for each in found.values()} == {UPGRADE.replace(NAME, "newer.invalid")}


def test_a_node_that_was_never_provisioned_says_so_once_and_still_shows_its_limits(fleet):
    answer = Answer(
        {"state": node(driver=NEWER, packages={"libcuda1": f"{NEWER}-1"}, gpus=cards(480)).for_roles()}, None
    )
    found = compare(NAME, answer, fleet.site.nodes[NAME], [450] * 4, fleet.roles)
    assert [(each.topic, each.cure) for each in found] == [("provisioning", SITE), ("limit", SITE)]


def test_a_pins_comments_do_not_count(fleet):
    assert fleet.drift(pins={DRIVER_PIN: f"# Mine\n\n{fleet.wanted.pins[DRIVER_PIN]}"}).result == "same"


def test_debian_has_no_kernel_pin(fleet):
    wanted = fleet.roles.software(NAME, node(platform="debian-13"))
    assert (wanted.kernel_line, wanted.kernel_packages) == ("", ["linux-headers-amd64"])
    assert list(wanted.pins) == [DRIVER_PIN, UNATTENDED_PATH]
    assert UNATTENDED_PATH in (collection_root() / "roles/system/tasks/configure.yml").read_text()


def test_a_named_kernel_beats_the_line(fleet):
    found = fleet.drift("named.invalid").differences
    assert (found[0].expected, found[0].found) == ("6.8.0-94-generic", f"runs {GA}")
    assert "vmlinuz-6.8.0-94-generic" in found[-1].expected
    assert all("upgrade.yml" in each.cure for each in found)


def test_a_template_that_fails_names_its_place(fleet):
    with pytest.raises(InputError, match=r"hosts.yml:9: .*'nowhere' is undefined.*nvidia_driver_version"):
        fleet.drift("broken.invalid")


@pytest.mark.parametrize(
    ("limit", "chosen"),
    [
        ("a.*", "a"),
        ("gpu_nodes,!*r*", "a named"),
        ("~(a[.]|new).*", "a newer"),
        ("newer.invalid,control", "newer"),
    ],
)
def test_a_limit_is_ansibles(fleet, limit, chosen):
    assert limited_nodes(fleet.inventory, list(fleet.site.nodes), limit) == [
        f"{each}.invalid" for each in chosen.split()
    ]


@pytest.mark.parametrize(
    "limit", ["", ",", "!", "a.invalid,b.invalid", "control", "~(", "@nowhere", "all[99]"]
)
def test_a_limit_that_would_leave_a_node_out_unseen_is_refused(fleet, limit):
    with pytest.raises(InputError, match=r"^--limit: "):
        limited_nodes(fleet.inventory, list(fleet.site.nodes), limit)


def test_a_node_of_which_ansible_says_nothing_is_not_read_and_a_rescue_counts():
    results = [("a", "failed", {"msg": "Missing sudo password"}), ("b", "failed", {}), ("b", "ok", {"x": 1})]
    lines = [json.dumps({"host": host, "status": status, "result": each}) for host, status, each in results]
    answers = parse_answers("abc", "\n".join(lines))
    assert "-K" in answers["a"].problem
    assert (answers["b"].problem, answers["b"].results) == (None, {"x": 1})
    assert "no answer" in answers["c"].problem


def test_the_report_counts_the_nodes_and_the_gravest_gives_the_exit_code(fleet):
    nodes = {
        "same": fleet.drift(),
        "unread": fleet.drift(read_as_root=False),
        "drifted": fleet.drift(drained_for="\x1b[2J"),
    }
    assert [report.exit_code(dict(list(nodes.items())[:count])) for count in (1, 2, 3)] == [0, 3, 1]
    text = report.as_text(nodes)
    assert text.endswith(
        "No drift: same.\n1 of 3 nodes match the inventory, 1 drifted, 1 could not be measured."
    )
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("options", "setting", "shown"),
    [(["--user=ops"], False, True), (["--ask-become-pass"], False, False), ([], True, False)],
)
def test_progress_does_not_wipe_out_a_prompt_for_a_password(options, setting, shown, monkeypatch):
    monkeypatch.setattr("ansible.constants.DEFAULT_BECOME_ASK_PASS", setting)
    with progress_unless_asked("Reading", options) as say:
        assert (say is not None) == shown
