"""The `rackwright-agent` command. Every subcommand but `run` prints one JSON object."""

import sys
from argparse import Namespace
from contextlib import closing
from functools import partial
from pathlib import Path

from qual.errors import RackwrightError, UnavailableError
from rackwright.agent import loops
from rackwright.files import read_if_present
from rackwright.health.fatal_event import ServiceFiles
from rackwright.power.agent.calls import Calls
from rackwright.power.agent.driver import LastingNvml
from rackwright.power.agent.gate import Gate
from rackwright.power.agent.keeper import Keeper, Round
from rackwright.power.agent.link import connection_to_controller
from rackwright.power.agent.session import Session
from rackwright.power.agent.store import SERVICE_DIR, Store, read_config, read_health_settings
from rackwright.power.agent.terms import Terms
from rackwright.power.service import CommandLine, print_json, seconds
from rackwright.power.tls import Credentials, Identity


def csr(arguments: Namespace) -> None:
    """Print a signing request, if a certificate is due.

    It makes the node's key if that is missing.
    """
    from rackwright.power.certificates import request_if_needed

    identity = Identity("node", read_config(arguments.config_dir).node)
    own = Credentials.in_folder(arguments.config_dir, "node")
    key_before = read_if_present(own.key)
    request = request_if_needed(own, read_if_present(own.ca), identity, arguments.revoked_keys.split(","))
    print_json({"changed": read_if_present(own.key) != key_before, "csr": request})


def renew(arguments: Namespace) -> None:
    """Fetch the node's next certificate, if it is due.

    The daemon does this daily.
    """
    from rackwright.power.certificates import renew_if_due

    own = Credentials.in_folder(arguments.config_dir, "node")
    with closing(connection_to_controller(arguments.config_dir)) as connection:
        print_json({"changed": renew_if_due(own, connection)})


def join(arguments: Namespace) -> int:
    """Fetch the node's share, store it and apply it."""
    with _keeper(arguments) as keeper:
        return _conclude(loops.join(keeper, arguments.config_dir, keeper.store.share(), arguments.wait))


def apply(arguments: Namespace) -> int:
    """Apply the stored share, with no controller.

    Without a share, the cards go to their lowest limits.
    """
    with _keeper(arguments) as keeper:
        return _conclude(loops.apply(keeper, Gate(arguments.state_dir), keeper.store.share(), arguments.wait))


def rebind(arguments: Namespace) -> int:
    """Number the cards anew, in PCI bus order.

    Run it after moving a card to another slot.
    """
    with _keeper(arguments) as keeper:
        changed = keeper.rebind()
        return _conclude(keeper.keep(), changed=changed)


def clear_event(arguments: Namespace) -> None:
    """Forget the fatal GPU event of this ID.

    site.yml does that once the node has qualified again.
    """
    settings = read_config(arguments.config_dir).health
    print_json(
        {"changed": ServiceFiles(settings.service_dir if settings else SERVICE_DIR).clear(arguments.id)}
    )


def run(arguments: Namespace) -> None:
    """Hold the cards' limits, and report to the controller.

    A card is at its share, or at what the controller grants it.
    """
    with _keeper(arguments) as keeper:
        keeper.terms = Terms(keeper.store)
        loops.run(keeper, arguments.config_dir, arguments.limits_socket, arguments.root)


def _keeper(arguments: Namespace) -> "closing[Keeper]":
    on_the_bus = partial(_cards_on_the_bus, arguments.config_dir)
    return closing(Keeper(Store(arguments.state_dir), Session(LastingNvml, Calls()), on_the_bus=on_the_bus))


def _cards_on_the_bus(config_dir: Path) -> list[str]:
    from qual.hardware.pci_gpus import read_gpus

    settings = read_health_settings(config_dir)
    return [gpu.bus_id for gpu in read_gpus(settings.host_root, {})] if settings else []


def _conclude(done: Round, *, changed: bool = False) -> int:
    report = done.report
    print_json(
        {
            "changed": changed or bool(done.changes),
            "changes": done.changes,
            "share_watts": report.share and report.share.limits_watts,
            "limits_watts": [card.limit_watts for card in report.cards or ()],
            "problem": report.problem,
        }
    )
    if report.problem is None:
        return 0
    print(report.problem, file=sys.stderr)
    return UnavailableError.exit_code if report.cards is None else RackwrightError.exit_code


def main() -> None:
    commands = CommandLine(
        "rackwright-agent",
        "Hold this node's cards at their share of the power.",
        "apply",
        {"--config-dir": "/etc/rackwright/agent", "--state-dir": "/var/lib/rackwright-agent"},
    )
    commands.add("csr", csr).add_argument(
        "--revoked-keys", default="", metavar="ID,ID", help="make a new key if the node's is one of these"
    )
    commands.add("renew", renew)
    commands.add("join --wait 30", join).add_argument(
        "--wait",
        type=seconds,
        default=30,
        metavar="SECONDS",
        help="how long to wait for the controller (default: 30)",
    )
    commands.add("apply", apply).add_argument(
        "--wait",
        type=seconds,
        default=10,
        metavar="SECONDS",
        help="how long to wait for the driver (default: 10)",
    )
    commands.add("rebind", rebind)
    commands.add("clear-event 3f9a1c0e5b7d2468", clear_event).add_argument(
        "id", metavar="ID", help=f"as in {SERVICE_DIR}/fatal-event.json before the test began"
    )
    daemon = commands.add("run", run)
    daemon.add_argument(
        "--root", type=Path, default="/", metavar="DIR", help="of the replicas' and jobs' files (default: /)"
    )
    daemon.add_argument(
        "--limits-socket",
        type=Path,
        default="/run/rackwright-agent/limits.sock",
        metavar="FILE",
        help="where `qual` asks for the limits of its sweep (default: %(default)s)",
    )
    commands.run()


if __name__ == "__main__":
    main()
