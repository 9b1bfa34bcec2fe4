"""Which machine, and which of its disks, may be erased."""

import shutil
from pathlib import Path

import pytest

from qual.errors import InputError
from rackwright.install.admission import Controller, Machine, obstacle
from rackwright.install.guard import Job, RefusedError, choose_disk
from rackwright.install.inventory import read_order
from rackwright.power.controller.decisions import set_membership
from rackwright.power.controller.fleet import Fleet, Membership
from rackwright.power.controller.register import open_register
from rackwright.power.tls import Credentials, Identity
from tests.install.machines import write
from tests.install.sites import CONTROL, NODE
from tests.power.rig import ControllerProgram
from tests.site.sites import one_circuit_site

DOWN, FREE = Machine(silence="No route to host"), Machine()
CONTROLLERS = {
    "never reached": Controller(CONTROL, DOWN, known_here=False, listens=False),
    "not yet there": Controller(CONTROL, FREE, known_here=False, listens=False),
    "down": Controller(CONTROL, DOWN, known_here=True, listens=False, silence="No answer."),
    "reinstalled": Controller(CONTROL, FREE, known_here=True, listens=False, silence="No answer."),
    "stopped": Controller(CONTROL, Machine(has_controller=True), known_here=False, listens=False),
    "a colleague's": Controller(CONTROL, DOWN, known_here=False, listens=True),
    "empty": Controller(CONTROL, DOWN, True, True, {}),
    **{
        state: Controller(CONTROL, DOWN, True, True, {NODE: state})
        for state in ("enrolled", "withdrawn", "reserved")
    },
    "of others": Controller(CONTROL, DOWN, True, True, {"other": "enrolled"}),
}


def allowed(name, machine, confirmed):
    return {
        case
        for case, controller in CONTROLLERS.items()
        if not obstacle(name, machine or controller.machine, controller, confirmed)
    }


def test_a_node_is_erased_only_if_it_is_known_not_to_be_enrolled():
    assert (
        allowed(NODE, DOWN, False) == allowed(NODE, FREE, False) == {"not yet there", "reserved", "of others"}
    )
    assert allowed(NODE, DOWN, True) - allowed(NODE, DOWN, False) == {"never reached"}
    for machine in (Machine(in_service=True), Machine(has_controller=True), Machine(runs_ansible=True)):
        assert allowed(NODE, machine, True) == set()


def test_the_control_host_is_never_erased_under_a_controller():
    assert allowed(CONTROL, None, False) == {"not yet there", "reinstalled"}
    assert allowed(CONTROL, None, True) - allowed(CONTROL, None, False) == {"never reached", "down"}


@pytest.mark.slow
def test_a_real_controller_is_asked_and_its_silence_is_no_answer(site, tmp_path_factory):
    controller = ControllerProgram(tmp_path_factory.mktemp("c"))
    site.enter_context(controller.reservation)
    site.callback(controller.kill)
    site.shared["power_controller_port"] = controller.port
    controller.serve()
    controller.load(one_circuit_site(NODE))
    assert "no certificate to ask it" in site.install(check=True).detail
    controller.certify_operator(site.folder / "inventory/.operator")
    assert site.install(check=True, no_controller=False).result == "ready"
    assert "It holds a controller" in site.install(CONTROL).detail
    controller.kill()
    with open_register(controller.state, Fleet(0)) as register:  # it enrolled, and has gone down since
        register.commit(set_membership(register.fleet, NODE, Membership("enrolled", "pass")))
    controller.serve()
    assert "has it as enrolled" in site.install().detail
    controller.kill()
    assert "Whether it is enrolled is unknown" in site.install().detail
    # With a new register, a node that once got a certificate may be a member that has not reported yet.
    controller.certify(Credentials.in_folder(site.folder / "agent", "node"), Identity("node", NODE))
    shutil.rmtree(controller.state)
    controller.serve()
    controller.load(one_circuit_site(NODE))
    assert "register was lost" in site.install().detail
    assert [bmc.writes for bmc in site.bmcs.values()] == [[], []]


def test_a_new_site_is_told_how_to_begin_and_can_install_its_control_host(site):
    assert "-e install_os_no_controller=true" in site.install(CONTROL, no_controller=False).detail
    site.shared["install_os_method"] = "usb"
    assert site.install(CONTROL).result == "image written"


def test_a_stopped_controller_is_found_over_ssh(site):
    site.give_system(CONTROL, "etc/rackwright/controller/ca.pem")
    assert [site.install(name).result for name in (CONTROL, NODE)] == ["refused", "refused"]


def test_the_machine_that_runs_ansible_is_refused(site):
    site.give_system(NODE)
    boot_id = "proc/sys/kernel/random/boot_id"
    shutil.copy(Path("/", boot_id), write(site.machine.root / boot_id, ""))
    assert "runs Ansible" in site.install(power_off=True).detail


def order_of(own, nodes=NODE, in_play=(CONTROL, NODE)):
    shared = {"install_os_nodes": nodes, "install_os_bmc_password": "secret"}
    theirs = {"disk_serial": "Model_OTHER123_1", "bmc": "https://Other.invalid/", "address": "127.0.0.9/8"}
    ours = {"disk_serial": "S123", "bmc": "bmc.invalid"} | own
    hostvars = {
        name: shared | {f"install_os_{key}": value for key, value in values.items()}
        for name, values in ((CONTROL, theirs), (NODE, ours))
    }
    return read_order({"control": [CONTROL], "gpu_nodes": [NODE]}, hostvars, in_play, ["install_os_nodes"])


@pytest.mark.parametrize(
    "nodes", ["", [], ",", "all", "node0*", "node01", f"{NODE},node2.example.invalid", True]
)
def test_only_whole_names_of_the_inventory_are_taken(nodes):
    with pytest.raises(InputError, match="install_os_nodes"):
        order_of({}, nodes)


def test_a_limit_does_not_silently_drop_or_keep_a_named_node():
    with pytest.raises(InputError, match="--limit leaves out"):
        order_of({}, in_play=[CONTROL])


@pytest.mark.parametrize(
    ("own", "message"),
    [
        *(({"disk_serial": each}, "disk_serial is not set") for each in (None, "", "  ")),
        *(
            ({"disk_serial": each}, "no wildcard")
            for each in ("*", "S12*", "S12?4", "S[12]34", "/dev/sda", "000000")
        ),
        ({"disk_serial": 'S123"\nlinux'}, "disk_serial is not valid"),
        ({"disk_serial": 0o123456}, "Put it in quotes"),
        *(({"disk_serial": each}, f"also that of {CONTROL}") for each in ("other123", "Model OTHER123_1")),
        ({"bmc": "other.invalid:443"}, "bmc is also that of"),
        ({"address": "127.0.0.9/24", "interface": "eno1"}, "address is also that of"),
        ({"adress": "127.0.0.2/8"}, 'Did you mean "install_os_address"'),
        ({"power_off": True}, "give it with -e"),
        ({"bmc": ""}, "bmc is not set"),
        ({"bmc": "http://bmc.invalid"}, "must speak HTTPS"),
        ({"bmc": "https://admin:secret@bmc.invalid"}, "no login in it"),
        ({"iso_sha256": ""}, "iso_sha256 is not valid"),
        ({"address": "127.0.0.2"}, "with a prefix"),
        ({"address": "127.0.0.2/8"}, "needs install_os_interface"),
        ({"address": "127.0.0.2/24", "interface": "eno1", "gateway": "127.0.1.1"}, "outside the network"),
        (
            {"ssh_keys": "-----BEGIN OPENSSH PRIVATE KEY-----\nsecret"},
            "ssh_keys is not valid: it is a private key",
        ),
        ({"ssh_keys": ["~/.ssh/secret.pub"]}, "says where a key is"),
        ({"password_hash": "secret"}, "openssl passwd"),
        ({"hostname": "a b"}, "letters, digits and hyphens"),
    ],
)
def test_a_mistake_stops_the_run_and_quotes_no_value(own, message):
    with pytest.raises(InputError, match=f"{NODE}: .*{message}") as caught:
        order_of(own)
    assert "secret" not in str(caught.value)


def test_values_are_taken_as_people_copy_them():
    own = {
        "disk_serial": " WD-WX123\r\n",
        "bmc": "::1",
        "bmc_fingerprint": "sha256 Fingerprint=" + ":".join(["AB"] * 32),
        "interface": "02-00-00-00-00-0A",
        "nameservers": "127.0.0.2, 127.0.0.3",
    }
    (node,) = order_of(own, f"{NODE}, {NODE},").nodes.values()
    assert (node.disk_serial, node.bmc, node.bmc_fingerprint) == ("WD-WX123", "https://[::1]:443", "ab" * 32)
    assert (node.interface, node.nameservers) == ("02:00:00:00:00:0a", ("127.0.0.2", "127.0.0.3"))
    assert node.hostname == "node01"


def disk(name, serial, short, **partition):
    whole = {"DEVTYPE": "disk", "DEVPATH": f"/block/{name}", "ID_SERIAL": serial, "ID_SERIAL_SHORT": short}
    return [whole, whole | {"DEVTYPE": "partition", "DEVPATH": f"/block/{name}/{name}1"} | partition]


DEVICES = [
    *disk("sda", "Model_S100", "S100", ID_FS_LABEL="rw-999"),
    *disk("sdaa", "Model_S1000", "S1000", ID_FS_LABEL="rw-1000"),
    *disk("sdb", "Model_S200", "S200", ID_FS_LABEL="rw-1001"),
    *disk("sdc", "Stick_U300-0:0", "U300", ID_FS_TYPE="iso9660"),
    *disk("sdd", "Model_R500", "R500", ID_FS_TYPE="linux_raid_member", ID_FS_UUID="mirror"),
    *disk(
        "sde", "Model_R600", "R600", ID_FS_TYPE="linux_raid_member", ID_FS_UUID="mirror", DEVNAME="/dev/sde1"
    ),
    *(each | {"ID_NSID": "1"} for each in disk("nvme0n1", "Model_N400_1", "N400")),
    *(each | {"ID_NSID": "2"} for each in disk("nvme0n2", "Model_N400_2", "N400")),
    *(each | {"ID_NSID": "1"} for each in disk("nvme1n1", "Model_N700_1", "N700")),
]


def chosen(serial, interface="", now=1500):
    return choose_disk(Job(NODE, serial, interface, made_at=1000, expires_at=2000), DEVICES, ["eno1"], now)


def test_the_installer_takes_the_one_disk_with_that_whole_serial():
    assert chosen("S100") == chosen("model s100", "eno1") == "Model_S100"
    assert chosen("Model_N400_2") == "Model_N400_2"
    assert chosen("Model_N700") == "Model_N700_1"  # as an older system's udev gave it to `discover`


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["S10"], "0 disks .* one of: Model_S100, Model_S1000,"),
        (["N400"], "2 disks"),
        (["Model_N400"], "2 disks"),
        (["U300"], "holds an installer's image"),
        (["R500"], "in an array or volume group with /dev/sde1,"),
        (["S1000"], "has installed this disk"),
        (["S200"], "or a newer one"),
        (["S100", "eno2"], "No port is eno2"),
        (["S100", "", 2001], "expired"),
    ],
)
def test_the_installer_stops_before_it_writes(arguments, message):
    with pytest.raises(RefusedError, match=message):
        chosen(*arguments)
