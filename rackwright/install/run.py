"""All nodes of a run, side by side. A node's failure is its own, and the others go on."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager

from qual.errors import RackwrightError
from rackwright.install.image import check_release, require_xorriso
from rackwright.install.media_server import MediaServer, address_towards
from rackwright.install.node import Node, Shared
from rackwright.install.official import needs_download, verified_iso
from rackwright.install.settings import RunSettings
from rackwright.install.summary import Outcome
from rackwright.install.waiting import Patience

_ASSESSED_AT_ONCE = 16


def install(nodes: Sequence[Node], settings: RunSettings) -> list[Outcome]:
    require_xorriso()
    shared = nodes[0].shared
    with ExitStack() as stack:
        if not shared.check_mode:
            stack.enter_context(shared.workspace.held())
        outcomes = _each(nodes, Node.assess, _ASSESSED_AT_ONCE, shared.patience)
        if ready := [node for node in nodes if outcomes[node.name].result == "ready"]:
            try:
                outcomes |= _install_ready(ready, settings, shared)
            except (RackwrightError, OSError) as error:
                outcomes |= {node.name: _failed(node, error) for node in ready}
    return list(outcomes.values())


def _install_ready(nodes: Sequence[Node], settings: RunSettings, shared: Shared) -> dict[str, Outcome]:
    shared.patience.pause()
    if shared.check_mode and needs_download(settings.iso, settings.iso_sha256):
        shared.say(f"{settings.iso} would be downloaded, and is not checked.")
        return {}
    iso = verified_iso(settings.iso, settings.iso_sha256, shared.say)
    check_release(iso)
    if shared.check_mode:
        return {}
    addresses = {
        node.name: settings.media_address or address_towards(node.settings.bmc)
        for node in nodes
        if node.settings.method == "redfish"
    }
    kept_count = len(nodes) - len(addresses)
    shared.workspace.require_room(iso.stat().st_size, kept_count + min(len(addresses), settings.at_once))
    with ExitStack() as stack:
        servers = {
            address: stack.enter_context(
                MediaServer(settings.media_protocol, address, settings.media_port).running()
            )
            for address in set(addresses.values())
        }

        def turn(node: Node) -> Outcome:
            if node.name in addresses:
                return node.install(iso, servers[addresses[node.name]])
            return node.write_for_stick(iso)

        return _each(nodes, turn, settings.at_once, shared.patience)


def _each(
    nodes: Sequence[Node], step: Callable[[Node], Outcome], at_once: int, patience: Patience
) -> dict[str, Outcome]:
    def attempt(node: Node) -> Outcome:
        try:
            return step(node)
        except (RackwrightError, OSError) as error:
            return _failed(node, error)

    parent = os.getppid()
    with _signals_noted() as signals, ThreadPoolExecutor(at_once) as pool:
        futures = {node.name: pool.submit(attempt, node) for node in nodes}
        while wait(futures.values(), timeout=1).not_done:
            if signals or os.getppid() != parent:  # an Ansible that is killed sends none
                patience.interrupt()
    if signals:
        patience.interrupt()
    return {name: future.result() for name, future in futures.items()}


def _failed(node: Node, error: Exception) -> Outcome:
    cure = "" if isinstance(error, RackwrightError) else ". Correct that, and run again."
    return node.outcome("failed", f"{error}{cure}")


@contextmanager
def _signals_noted() -> Iterator[list[int]]:
    """Ansible's own handlers end a worker at once, which would leave images attached and on disk."""
    numbers = (signal.SIGINT, signal.SIGTERM)
    # Ctrl-C brings both at once, so a handler that took a lock could be interrupted by the other, for ever.
    noted: list[int] = []
    before = {number: signal.signal(number, lambda came, _: noted.append(came)) for number in numbers}
    try:
        yield noted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
