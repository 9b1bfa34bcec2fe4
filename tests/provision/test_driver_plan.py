import pytest

from rackwright.provision.driver import plan_driver
from tests.provision.nodes import node

WANTED = "590.48.01"
NVIDIAS = dict.fromkeys(("nvidia-open", "nvidia-dkms-open", "libnvidia-compute"), "590.48.01-0ubuntu1")
TOOLKIT = {"nvidia-container-toolkit": "1.20.0-1", "libnvidia-container1": "1.20.0-1"}
UBUNTUS_PREBUILT = {
    "libnvidia-compute-590": "590.48.01-0ubuntu0.24.04.1",
    "linux-modules-nvidia-590-open-generic": "6.8.0-90.91",
    "nvidia-settings": "510.47.03-0ubuntu4",
}
TRANSITIONAL = {
    "nvidia-driver-590-open": "590.48.01-0ubuntu0.24.04.5",
    "libnvidia-compute-595": "595.84-0ubuntu0.24.04.1",
    "nvidia-dkms-595-open": "595.84-0ubuntu0.24.04.1",
}


def test_a_bare_node_needs_an_install_and_a_reboot():
    plan = plan_driver(node(), WANTED)
    assert (plan.obstacles, plan.installed, plan.remove, plan.reboot) == ([], False, [], True)


def test_the_right_driver_is_adopted_and_held_without_the_toolkit():
    plan = plan_driver(node(NVIDIAS | TOOLKIT | {"nvidia-open": "590.48.01-0ubuntu1 held"}, WANTED), WANTED)
    assert (plan.installed, plan.reboot, plan.faults) == (True, False, [])
    assert plan.hold == ["libnvidia-compute", "nvidia-dkms-open"]


def test_prebuilt_modules_are_held_although_they_carry_the_kernels_version():
    plan = plan_driver(node(UBUNTUS_PREBUILT, WANTED, secure_boot=True), WANTED)
    assert (plan.obstacles, plan.installed, plan.remove) == ([], True, [])
    assert plan.hold == ["libnvidia-compute-590", "linux-modules-nvidia-590-open-generic"]


def test_a_590_package_that_installed_595_is_not_the_right_driver():
    plan = plan_driver(node(TRANSITIONAL | TOOLKIT, "595.84"), WANTED)
    assert not plan.installed
    assert plan.remove == sorted(TRANSITIONAL)


def test_new_libraries_over_an_old_module_need_only_a_reboot():
    plan = plan_driver(node(NVIDIAS, WANTED, loaded_driver="580.95.05", gpus=[], in_service=True), WANTED)
    assert (plan.obstacles, plan.installed, plan.reboot) == ([], True, True)
    assert plan.faults[0] == "the loaded module is 580.95.05"


def test_a_next_kernel_without_the_module_gets_a_build():
    assert plan_driver(node(NVIDIAS, WANTED, next_kernel_driver=None), WANTED).build_for_next_kernel


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (node(secure_boot=True), "Secure Boot"),
        (node(TRANSITIONAL, "595.84", in_service=True), "never replaces"),
        (node(NVIDIAS, WANTED, upgrade_unfinished=True), "in the middle of an upgrade"),
        (node(driver=WANTED), "nvidia-uninstall"),
    ],
)
def test_obstacles(state, cause):
    [obstacle] = plan_driver(state, WANTED).obstacles
    assert cause in obstacle


def test_secure_boot_with_an_enrolled_key_is_no_obstacle():
    assert plan_driver(node(secure_boot=True, signing_key_enrolled=True), WANTED).obstacles == []


def test_a_fatal_event_does_not_open_the_driver_to_replacement():
    out_of_service = node(
        driver="595.84", fatal_event={"id": "e1", "reason": "Xid 79", "was_in_service": True}
    )
    assert "never replaces" in plan_driver(out_of_service, "590.48.01").obstacles[0]
