"""From the inventory and a node's state to a planned change."""

import pytest

from qual.errors import InputError
from rackwright.packages.database import Package
from rackwright.packages.errors import PackageError
from rackwright.packages.guard import DryRun
from rackwright.provision.toolkit import toolkit_obstacle
from rackwright.upgrade.change import Boot, Present, order_for, plan_change
from rackwright.upgrade.request import obstacle_to, outdated_figures, read_goal, reason_to_wait, request_for
from tests.provision.nodes import GA, node

OLD, NEW, FIXED = "590.48.01", "595.84", "6.8.0-100-generic"
TOOLKIT = "nvidia-container-toolkit"
SYSTEM = {
    **dict.fromkeys(("linux-generic", "linux-image-generic", "linux-headers-generic"), "6.8.0-90.90"),
    **{f"linux-{part}-{GA}": "6.8.0-90.90" for part in ("image", "headers", "modules-extra")},
    TOOLKIT: "1.20.0-1 held",
}
NVIDIAS = SYSTEM | dict.fromkeys(("nvidia-open", "nvidia-dkms-open"), f"{OLD}-0ubuntu1 held")
PREBUILT = SYSTEM | {
    "libnvidia-compute-590": f"{OLD}-0ubuntu0.24.04.1 held",
    "linux-modules-nvidia-590-generic": "6.8.0-90.90 held",
    "linux-generic": "6.8.0-90.90 held",
}


def goal(**changes):
    usual = {
        "nvidia_driver_version": OLD,
        "nvidia_driver_packages": ["nvidia-open"],
        "nvidia_driver_files": {"/pin": "driver"},
        "system_kernel_line": "6.8",
        "system_kernel_version": "",
        "system_kernel_packages": ["linux-generic"],
        "system_kernel_files": {"/grub": "kernel"},
        "container_toolkit_version": "1.20.0-1",
        "container_toolkit_names": [TOOLKIT],
    }
    return read_goal(usual | changes)


def planned(packages, offered, brought=(), **changes):
    """Apt does as it is told, and adds what is `brought`."""
    state = node(packages, OLD, in_service=True)
    request = request_for(state, goal(**changes))
    installed = {
        name: Package(name, p.version, "hi " if p.held else "ii ") for name, p in state.packages.items()
    }
    order = order_for(request, installed, offered)
    wanted = {name: offered[name] for name in (each.partition("=")[0] for each in order.install)} | dict(
        brought
    )
    moving = {
        name: new for name, new in wanted.items() if name not in installed or installed[name].version != new
    }
    present = Present(installed, (), dict.fromkeys(request.files), Boot("1", GA, GA, OLD), OLD)
    return plan_change(request, order, DryRun(moving, order.remove), present)


def test_a_node_that_is_there_is_asked_for_nothing():
    for packages in (NVIDIAS, PREBUILT):
        assert request_for(node(packages, OLD), goal()) is None
    assert request_for(node(NVIDIAS, OLD), goal(system_kernel_version=GA)) is None


def test_the_toolkit_moves_alone_with_no_reboot():
    change = planned(NVIDIAS, {TOOLKIT: "1.21.0-1"}, container_toolkit_version="1.21.0-1")
    assert (change.after.versions, change.after.held) == ({TOOLKIT: "1.21.0-1"}, {TOOLKIT: True})
    assert (change.needs_reboot, change.after.files) == (False, {})
    assert change.earlier_settings == {"container_toolkit_version": "1.20.0-1"}


def test_ubuntus_prebuilt_driver_gives_way_and_frees_the_kernel():
    change = planned(PREBUILT, {"nvidia-open": f"{NEW}-1"}, nvidia_driver_version=NEW)
    gone = dict.fromkeys(("libnvidia-compute-590", "linux-modules-nvidia-590-generic"))
    assert change.after.versions == gone | {"nvidia-open": f"{NEW}-1"}
    assert (change.before.held["linux-generic"], change.after.held["linux-generic"]) == (True, False)


def test_the_newest_kernel_is_due_only_if_apt_has_one():
    assert planned(NVIDIAS, {"linux-generic": "6.8.0-90.90"}, system_kernel_version="newest").is_empty
    brought = {f"linux-image-{FIXED}": "6.8.0-100.100", "linux-image-7.0.0-1-generic": "7"}
    change = planned(NVIDIAS, {"linux-generic": "6.8.0-100.100"}, brought, system_kernel_version="newest")
    assert change.moves == {"kernel": (GA, FIXED)}
    assert change.after.automatic[f"linux-image-{FIXED}"]


def test_a_named_kernel_of_another_line_gets_what_the_running_one_has_and_the_old_headers_go():
    named = "7.0.0-14-generic"
    offered = {f"linux-{part}-{named}": "7.0.0-14.14" for part in ("image", "headers", "modules-extra")}
    change = planned(NVIDIAS, offered, system_kernel_version=named)
    gone = ("linux-generic", "linux-image-generic", "linux-headers-generic", f"linux-headers-{GA}")
    assert (change.after.kernel, change.after.versions) == (named, offered | dict.fromkeys(gone))


def test_a_line_that_the_packages_do_not_bring_is_refused():
    with pytest.raises(PackageError, match=r"bring no kernel 7\.0\. "):
        planned(NVIDIAS, {"linux-generic": "6.8.0-90.90"}, system_kernel_line="7.0")


def test_a_kernel_never_brings_another_driver_along():
    brought = {"libnvidia-compute-595": f"{NEW}-0ubuntu0.24.04.1"}
    with pytest.raises(PackageError, match="no part of driver 590"):
        planned(PREBUILT, {"linux-generic": "6.8.0-100.100"}, brought, system_kernel_version="newest")


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (node(PREBUILT, OLD, secure_boot=True), "Secure Boot"),
        (node(NVIDIAS, "580.95"), "no working driver to go back to"),
        (node(NVIDIAS), "no working driver to go back to"),
    ],
)
def test_obstacles(state, cause):
    assert cause in obstacle_to(request_for(state, goal(nvidia_driver_version=NEW)), state)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"in_service": False}, "Run site.yml"),
        ({"stopped_for": "maintenance"}, "maintenance n --end"),
        ({"in_emergency": True}, "emergency"),
        ({"stopped_for": "emergency", "in_emergency": True}, "emergency leave rack"),
        ({"stopped_for": "emergency"}, "waits for its turn"),
        ({"drained_for": "retirement"}, "drained for retirement"),
    ],
)
def test_reasons_to_wait(fields, cause):
    assert reason_to_wait(node(in_service=True), "n", "rack") == ""
    assert cause in reason_to_wait(node(**{"in_service": True} | fields), "n", "rack")


@pytest.mark.parametrize(
    "setting",
    [
        {"nvidia_driver_version": "595"},
        {"nvidia_driver_version": "595.84\nPin: x"},
        {"nvidia_driver_packages": []},
        {"system_kernel_version": "6.8.0-90"},
        {"system_kernel_version": "latest"},
        {"system_kernel_line": "six"},
        {"container_toolkit_version": "1.21.0"},
    ],
)
def test_a_bad_version_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        str(goal(**setting))


def test_figures_from_another_power_limit_are_refused_beforehand():
    state = node(qualified_as={"subject": {"profile": {"power_limit_watts": 450}}})
    assert outdated_figures(state, {"power_limit_watts": 450}) == ""
    assert "qualify_again" in outdated_figures(state, {"power_limit_watts": 400})


def test_site_yml_leaves_the_toolkit_of_a_node_in_service_to_upgrade_yml():
    assert "upgrade.yml" in toolkit_obstacle(node(SYSTEM, in_service=True), "1.21.0-1")
    assert toolkit_obstacle(node(SYSTEM), "1.21.0-1") == ""
