"""A node's packages, pins and modules against the inventory, by the plans that the roles follow."""

from collections.abc import Iterator

from rackwright.drift.expected import Software
from rackwright.drift.findings import Difference, Finding, Note, is_untouched, run_site, run_upgrade
from rackwright.provision.driver import DriverPlan, plan_driver
from rackwright.provision.kernel import NEWEST, KernelPlan, plan_kernel
from rackwright.provision.state import NodeState
from rackwright.provision.toolkit import toolkit_obstacle
from rackwright.words import listing

_MOST_NAMES = 6


def compare(name: str, node: NodeState, wanted: Software) -> Iterator[Finding]:
    driver = plan_driver(node, wanted.driver)
    kernel = plan_kernel(node, wanted.kernel_line, wanted.kernel_packages, driver.installed, wanted.kernel)
    cure = _cure(name, node, wanted, driver, kernel)
    if is_untouched(node):
        has = f"driver {node.loaded_driver}" if node.loaded_driver else "no driver"
        found = f"site.yml has not reached it. It runs kernel {node.running_kernel}, with {has}"
        yield Difference("provisioning", "done", found, cure)
        return
    if node.upgrade_unfinished:
        yield Difference("upgrade", "finished", "half done, or running now", cure)
    if node.unfinished_packages or node.dpkg_interrupted:
        names = listing(node.unfinished_packages, _MOST_NAMES)
        found = f"half installed: {names}" if names else "dpkg was interrupted, or is at work now"
        yield Difference("packages", "all installed whole", found, cure)
    yield from _driver_packages(node, wanted.driver, driver, cure)
    yield from _kernel(name, node, wanted, kernel, cure)
    yield from _modules(node, wanted.driver, cure)
    if (toolkits := _toolkit_versions(node, wanted)) != {wanted.toolkit: wanted.toolkit_packages}:
        each = [
            f"{version} ({listing(names)})" if len(toolkits) > 1 else version
            for version, names in toolkits.items()
        ]
        yield Difference("toolkit", wanted.toolkit, "; ".join(each), cure)
    if unheld := [*driver.hold, *kernel.hold, *node.unheld_packages(wanted.toolkit_packages)]:
        yield Difference("holds", "held", f"not held: {listing(unheld, _MOST_NAMES)}", cure)
    yield from _pins(node, wanted, cure)
    if node.reboot_required:
        yield Note("An updated package asks for a reboot: see /run/reboot-required.pkgs.")


def _cure(name: str, node: NodeState, wanted: Software, driver: DriverPlan, kernel: KernelPlan) -> str:
    """One for all of them, since site.yml goes no further on a node that it refuses."""
    works_on_other_driver = bool(node.gpus) and node.loaded_driver != wanted.driver
    must_move = works_on_other_driver or not kernel.runs_line or toolkit_obstacle(node, wanted.toolkit)
    if node.upgrade_unfinished or (node.keeps_its_driver and must_move):
        return run_upgrade(name)
    obstacles = [*driver.obstacles, *kernel.obstacles]
    return " ".join([*obstacles, "Then:", run_site(name)]) if obstacles else run_site(name)


def _driver_packages(node: NodeState, version: str, plan: DriverPlan, cure: str) -> Iterator[Difference]:
    if not plan.installed:
        # Prebuilt modules carry the kernel's version.
        others = {node.packages[name].version for name in plan.remove if not name.startswith("linux-")}
        found = (
            f"packages of {listing(sorted(others))}" if others else "its packages are missing, or some are"
        )
        yield Difference("driver", version, found, cure)
    elif plan.tools:
        yield Difference("driver", "nvidia-smi and its daemon", f"missing: {listing(plan.tools)}", cure)


def _kernel(
    name: str, node: NodeState, wanted: Software, plan: KernelPlan, cure: str
) -> Iterator[Difference]:
    if not plan.runs_line:
        yield Difference("kernel", wanted.kernel or wanted.kernel_line, f"runs {node.running_kernel}", cure)
    elif not plan.boots_line:
        yield Difference(
            "kernel", wanted.kernel or wanted.kernel_line, f"would boot {node.next_kernel}", cure
        )
    elif node.next_kernel != node.running_kernel:
        found = f"runs {node.running_kernel}, and would boot {node.next_kernel}"
        reboot = f"{run_upgrade(name)} -e system_kernel_version={NEWEST}" if node.in_service else "Reboot it."
        yield Difference("reboot", "none pending", found, reboot)
    if plan.install:
        yield Difference("kernel", listing(plan.install), "not installed", cure)
    if plan.remove:
        yield Difference("kernel", "no package of another line", listing(plan.remove, _MOST_NAMES), cure)


def _modules(node: NodeState, version: str, cure: str) -> Iterator[Difference]:
    loaded, on_disk, for_next = node.loaded_driver, node.running_kernel_driver, node.next_kernel_driver
    if (loaded, on_disk) != (version, version):
        found = f"{loaded or 'none'} is loaded, and {on_disk or 'none'} is on disk"
        pending = ": a reboot is pending" if on_disk and on_disk != loaded else ""
        yield Difference("module", version, found + pending, cure)
    if node.next_kernel != node.running_kernel and for_next != version:
        found = f"{for_next or 'none'} for {node.next_kernel}, which boots next: do not reboot"
        yield Difference("next module", version, found, cure)


def _toolkit_versions(node: NodeState, wanted: Software) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for name in wanted.toolkit_packages:
        versions.setdefault(node.packages[name].version if name in node.packages else "missing", []).append(
            name
        )
    return versions


def _pins(node: NodeState, wanted: Software, cure: str) -> Iterator[Difference]:
    for path, text in wanted.pins.items():
        expected, found = _settings(text), _settings(node.pins.get(path, ""))
        if path not in node.pins:
            yield Difference("pin", path, "missing", cure)
        elif expected != found:
            lacking = " ".join(line for line in expected if line not in found)
            extra = " ".join(line for line in found if line not in expected)
            otherwise = "that is missing" if lacking else "its lines are repeated or in another order"
            yield Difference("pin", f"{path}: {lacking or 'as written'}", extra or otherwise, cure)


def _settings(text: str) -> list[str]:
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith(("#", "//"))]
