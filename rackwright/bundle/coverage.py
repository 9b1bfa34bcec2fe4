"""Whether a bundle has what one machine still needs."""

from rackwright.bundle.manifest import Manifest, Stock
from rackwright.bundle.needs import Needs
from rackwright.provision.state import NodeState
from rackwright.words import listing

_AGAIN = "run `rackwright bundle` again on a machine with internet"


def mismatch(manifest: Manifest, release: str, needs: Needs, machine: NodeState) -> str | None:
    """Cause and cure, or None if the bundle will do."""
    if manifest.release != release:
        return (
            f"it was collected by Rackwright {manifest.release}, and this is {release}. "
            f"Install that release with the bundle's install.sh, or {_AGAIN}."
        )
    if not (stock := manifest.stocks.get(needs.kind)):
        return (
            f"it is for {listing(manifest.stocks)}, not {needs.kind}. Set bundle_platform: {needs.platform} "
            f"and bundle_architecture: {needs.architecture} for this machine, and {_AGAIN}."
        )
    packages = _lacking_packages(stock, needs, machine)
    lacking = [
        *packages,
        *(image for image in needs.images if image not in stock.images and image not in machine.images),
        *(wheel for wheel in needs.wheels if wheel not in stock.wheels),
    ]
    if not lacking:
        return None
    # No inventory tells which kernel a node happens to run.
    headers = f"linux-headers-{machine.running_kernel}"
    if headers in packages:
        return f"it lacks {listing(lacking)}. Add {headers} to bundle_extra_packages, and {_AGAIN}."
    otherwise = " Add a package that is still left out to bundle_extra_packages." if packages else ""
    return f"it lacks {listing(lacking)}. With this inventory, {_AGAIN}.{otherwise}"


def _lacking_packages(stock: Stock, needs: Needs, machine: NodeState) -> list[str]:
    offered: dict[str, list[str]] = {}
    for package in stock.packages:
        name, _, version = package.partition("=")
        offered.setdefault(name, []).append(version)
    lacking = []
    for wanted in needs.packages:
        name, _, exact = wanted.partition("=")
        pinned, versions = needs.versions.get(name), offered.get(name, [])
        at_hand = [*versions, *([machine.packages[name].version] if name in machine.packages else [])]
        if not any(is_version(each, pinned) if pinned else exact in ("", each) for each in at_hand):
            instead = f" (it has {listing(versions)})" if versions else ""
            lacking.append(f"{name} {pinned or exact}".strip() + instead)
    return lacking


def is_version(package_version: str, upstream_version: str) -> bool:
    return package_version.startswith(f"{upstream_version}-")
