"""Collecting a bundle for an inventory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from qual.errors import InputError
from rackwright.bundle import installer
from rackwright.bundle.apt import mirrors_of_this_machine
from rackwright.bundle.folder import Folder, opened
from rackwright.bundle.images import collect_image, refuse_digests
from rackwright.bundle.manifest import Manifest, Stock
from rackwright.bundle.needs import Duty, Needs, Repository, bare_machine, needs_of
from rackwright.bundle.packages import System, collect_packages, repositories_of
from rackwright.bundle.tools import Progress
from rackwright.provision import runtime
from rackwright.role_variables import RoleVariables
from rackwright.site.model import Site
from rackwright.site.places import HostVariables
from rackwright.urls import without_logins


@dataclass
class Order:
    """What to collect for the machines of one platform and architecture."""

    system: System
    machines: list[Needs] = field(default_factory=list)
    insecure_registries: set[str] = field(default_factory=set)


def orders_for(site: Site, hostvars: HostVariables) -> dict[str, Order]:
    if site.control is None:
        raise InputError("The inventory's group control has no host. Add one: it serves the bundle.")
    duties: list[tuple[str, str, Duty]] = [(name, name, "node") for name in site.nodes]
    # The control host's tasks are delegated from a node's play, and so see that node's variables.
    duties.append((site.control, next(iter(site.nodes)), "control"))
    orders: dict[str, Order] = {}
    first_hosts: dict[str, tuple[str, list[object]]] = {}
    for host, node, duty in duties:
        machine = bare_machine(hostvars, host)
        variables = RoleVariables(hostvars, node, machine)
        needs = needs_of(variables, duty)
        refuse_digests(needs.images)
        own = RoleVariables(hostvars, host, machine)
        settings = [own.read(name) for name in ("bundle_system_repositories", "bundle_dpkg_status")]
        if needs.kind not in orders:
            orders[needs.kind], first_hosts[needs.kind] = Order(_system(own)), (host, settings)
        elif settings != first_hosts[needs.kind][1]:
            raise InputError(
                f"{first_hosts[needs.kind][0]} and {host} both run {needs.kind}, but differ in "
                "bundle_system_repositories or bundle_dpkg_status. Set those in group_vars/all.yml."
            )
        order = orders[needs.kind]
        needs = needs.with_packages(own.read("bundle_extra_packages", list[str]))
        if needs not in order.machines:
            order.machines.append(needs)
        order.insecure_registries.update(variables.read("bundle_insecure_registries", list[str]))
    return orders


def _system(variables: RoleVariables) -> System:
    status = variables.read("bundle_dpkg_status", str | None)
    return System(
        architecture=variables.read("site_architecture")["debian"],
        repositories=tuple(
            variables.read("bundle_system_repositories", list[Repository]) or _nearest_archives(variables)
        ),
        stock_patterns=tuple(variables.read("bundle_distribution")["stock"]),
        spare_packages=tuple(variables.read("bundle_spare_packages")),
        dpkg_status=_dpkg_status(Path(status).expanduser()) if status else None,
    )


def _nearest_archives(variables: RoleVariables) -> list[Repository]:
    distribution, mirrors = variables.read("bundle_distribution"), mirrors_of_this_machine()
    if unknown := [label for label in distribution["archives"] if label not in mirrors]:
        raise InputError(
            f"This machine's apt knows no mirror of {' or '.join(unknown)}, which {variables.node} needs. "
            "Run `apt-get update` if it should, or else set bundle_system_repositories. If that host "
            "runs another system, set bundle_platform. See docs/reference/offline.md."
        )
    return [
        Repository(url=f"{mirrors[label]} {suite} {distribution['components']}", key=distribution["keyring"])
        for label, suites in distribution["archives"].items()
        for suite in suites
    ]


def _dpkg_status(path: Path) -> Path:
    try:
        if path.read_bytes().startswith(b"Package: "):
            return path
        cause = "it is not a list of packages"
    except OSError as error:
        cause = str(error.strerror)
    raise InputError(f"bundle_dpkg_status: {path}: {cause}. Name a copy of a node's /var/lib/dpkg/status.")


def collect(path: Path, orders: dict[str, Order], progress: Progress) -> Manifest:
    with opened(path) as folder:
        stocks = {}
        for kind, order in orders.items():
            progress(f"Reading the repositories for {kind}")
            stocks[kind] = _stock(folder, order, progress)
        name, content = installer.own_wheel()
        folder.write(f"wheels/{name}", content)
        folder.copy_in(installer.SCRIPT.name, installer.SCRIPT)
        manifest = Manifest(
            release=installer.release(),
            collected_on=date.today(),
            stocks=stocks,
            files=dict(sorted(folder.files.items())),
        )
        folder.finish(manifest)
    return manifest


def _stock(folder: Folder, order: Order, progress: Progress) -> Stock:
    index, packages = collect_packages(folder, order.system, order.machines, progress)
    progress("Fetching wheels")
    wheels = _wheels(folder, order.machines)
    images = {
        image: collect_image(folder, image, order.system.architecture, order.insecure_registries, progress)
        for image in sorted({image for needs in order.machines for image in needs.images})
    }
    sources = [without_logins(each.url) for each in repositories_of(order.system, order.machines)]
    return Stock(repositories=sources, index=index, packages=packages, wheels=wheels, images=images)


def _wheels(folder: Folder, machines: Sequence[Needs]) -> dict[str, str]:
    wheels: dict[str, str] = {}
    for needs in machines:
        # The control host is where Rackwright itself is most likely to be installed.
        own = [] if needs.python.gpu else installer.installer_requirements(needs.python)
        due = [each for each in dict.fromkeys([*needs.wheels, *own]) if each not in wheels]
        fetched = runtime.download(due, needs.python)
        for requirement in due:
            wheel = fetched[requirement.partition("==")[0]]
            wheels[requirement] = f"wheels/{wheel.name}"
            folder.copy_in(wheels[requirement], wheel)
    return wheels
