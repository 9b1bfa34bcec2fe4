"""The `rackwright-controller` command. Every subcommand but `serve` prints one JSON object."""

import grp
import json
import sys
from argparse import Namespace
from contextlib import suppress
from typing import Any

from qual.errors import InputError, UnavailableError
from rackwright.power.client import AdminConnection
from rackwright.power.controller.arguments import (
    add_holder,
    add_node,
    chosen_holder,
    endpoint_argument,
    port_argument,
    server_name_argument,
)
from rackwright.power.controller.retired import Retired
from rackwright.power.service import CommandLine, print_json, seconds
from rackwright.power.tls import Identity

_ANSWER_SECONDS = 60
_MAX_REQUEST_BYTES = 64 * 1024
_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def init(arguments: Namespace) -> None:
    """Make the site CA and the controller's certificate.

    It makes only what is missing or near expiry.
    """
    from rackwright.power.controller import authority
    from rackwright.power.controller.certified import Certified

    changed, ca_certificate = authority.initialize(arguments.config_dir, _group_id(arguments.group))
    revoked = {
        "revoked_keys": sorted(Certified(arguments.config_dir).revoked_keys()),
        "revocation_list": (arguments.config_dir / authority.REVOCATION_LIST).read_text(),
    }
    print_json({"changed": changed, "ca_certificate": ca_certificate, **revoked})


def certify(arguments: Namespace) -> None:
    """Keep a key and a certificate for a program on this host.

    `renew` replaces the certificate in place.
    """
    from rackwright.power.controller import residents

    folder, holder = arguments.config_dir, chosen_holder(arguments)
    changed = residents.certify(folder, holder, arguments.server_name, _group_id(arguments.group))
    own = residents.credentials(folder, holder)
    print_json({"changed": changed, "key": str(own.key), "certificate": str(own.certificate)})


def sign(arguments: Namespace) -> None:
    """Issue a certificate for the request on standard input."""
    from rackwright.power.controller import authority

    request = sys.stdin.buffer.read(_MAX_REQUEST_BYTES)
    print_json({"certificate": authority.sign(arguments.config_dir, request, chosen_holder(arguments))})


def renew(arguments: Namespace) -> None:
    """Sign successors to the certificates that will soon expire.

    A timer runs this daily.
    """
    from rackwright.power.controller import authority, residents

    renewed = residents.renew(arguments.config_dir) + authority.renew(arguments.config_dir)
    print_json({"changed": bool(renewed), "renewed": renewed})


def revoke(arguments: Namespace) -> None:
    """Revoke every certificate that a holder was given so far.

    A node keeps its share.
    """
    holder = chosen_holder(arguments)
    count = _revoke(arguments, holder)
    if count is None:
        raise InputError(
            f"{holder.name}: no {holder.role} of that name was given a certificate. Check the name and role."
        )
    print_json({"changed": count > 0, "revoked_keys": count})


def serve(arguments: Namespace) -> None:
    """Run the controller."""
    import asyncio
    import gc

    from rackwright.power.controller import server

    # Each report lives for a second. By default, scanning a large fleet's for cycles takes a tenth of a core.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    folders = arguments.config_dir, arguments.state_dir, arguments.run_dir
    asyncio.run(server.serve(*folders, arguments.listen, arguments.port, arguments.metrics_listen))


def load_site(arguments: Namespace) -> None:
    """Take the site, and say which limits change.

    It comes as JSON on standard input.
    """
    site = sys.stdin.buffer.read()
    with suppress(ValueError, RecursionError, KeyError, TypeError):  # the controller says what is wrong
        Retired(arguments.config_dir).refuse_any(json.loads(site)["nodes"])
    _relay(arguments, "/site?dry-run" if arguments.dry_run else "/site", site)


def clearance(arguments: Namespace) -> None:
    """Say whether a node may take load, or what it waits for."""
    _relay(arguments, "/clearance", _about(arguments, wait_seconds=arguments.wait), arguments.wait)


def enroll(arguments: Namespace) -> None:
    """Make a cleared node a member of its group."""
    try:
        curves = json.loads(sys.stdin.buffer.read()) if arguments.curves else None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"standard input: not JSON ({error}). Pass a list of [watts, rate] pairs for each GPU."
        ) from None
    _relay(arguments, "/enroll", _about(arguments, verdict=arguments.verdict, curves=curves))


def withdraw(arguments: Namespace) -> None:
    """Take a node out of service.

    It keeps its share. One that was never enrolled stays reserved.
    """
    _relay(arguments, "/withdraw", _about(arguments, reason=arguments.reason))


def forget(arguments: Namespace) -> None:
    """Confirm that a node is powered off.

    Others then no longer wait for it. One that has left the inventory is revoked too.
    """
    answer = _ask(arguments, "/forget", _about(arguments))
    if answer["departed"]:
        _revoke(arguments, Identity("node", arguments.node))
    print_json(answer)


def retire(arguments: Namespace) -> None:
    """Revoke a node, and refuse its name from now on.

    playbooks/retire.yml does this.
    """
    retired, known = Retired(arguments.config_dir), _ask(arguments, "/v1/status", None)["nodes"]
    held_watts = known[arguments.node]["reserved_watts"] if arguments.node in known else ()
    changes = [retired.add(arguments.node, held_watts), _revoke(arguments, Identity("node", arguments.node))]
    if arguments.cleaned:
        retired.note_cleaned(arguments.node)
    if arguments.powered_off:
        changes.append(_ask(arguments, "/release", _about(arguments))["changed"])
    print_json({"changed": any(changes)})


def reinstate(arguments: Namespace) -> None:
    """Accept a retired node's name again.

    Its old keys stay revoked. playbooks/reinstate.yml does this.
    """
    print_json({"changed": Retired(arguments.config_dir).remove(arguments.node, arguments.share_watts)})


def members(arguments: Namespace) -> None:
    """Show every node and group."""
    _relay(arguments, "/v1/status", None)


def _group_id(name: str | None) -> int:
    try:
        return grp.getgrnam(name).gr_gid if name else -1
    except KeyError:
        raise InputError(f'--group: there is no group "{name}". Create it first.') from None


def _revoke(arguments: Namespace, holder: Identity) -> int | None:
    from rackwright.power.controller import authority
    from rackwright.power.controller.certified import Certified

    count = Certified(arguments.config_dir).revoke(holder)
    if count:
        # A controller that is down reads the revocation when it starts.
        with suppress(UnavailableError):
            _ask(arguments, "/revoked", json.dumps(holder._asdict()).encode())
        authority.publish_revocations(arguments.config_dir)
    return count


def _about(arguments: Namespace, **fields: object) -> bytes:
    return json.dumps({"node": arguments.node, **fields}).encode()


def _relay(arguments: Namespace, path: str, body: bytes | None, wait_seconds: float = 0) -> None:
    print_json(_ask(arguments, path, body, wait_seconds))


def _ask(arguments: Namespace, path: str, body: bytes | None, wait_seconds: float = 0) -> dict[str, Any]:
    connection = AdminConnection(arguments.run_dir, wait_seconds + _ANSWER_SECONDS)
    return connection.ask_json("GET" if body is None else "POST", path, body)


def main() -> None:
    commands = CommandLine(
        "rackwright-controller",
        "Hand out the fleet's safe shares, and lend spare watts.",
        "members",
        {
            "--config-dir": "/etc/rackwright/controller",
            "--state-dir": "/var/lib/rackwright-controller",
            "--run-dir": "/run/rackwright-controller",
        },
    )
    command = commands.add("init --group rackwright", init)
    command.add_argument("--group", metavar="NAME", help="the Unix group that may read the controller's key")
    add_holder(commands.add("sign --node node01 < request.pem", sign))
    command = commands.add("certify --monitor prometheus --group prometheus", certify)
    add_holder(command)
    command.add_argument("--group", metavar="NAME", help="the Unix group that may read the key")
    command.add_argument(
        "--server-name",
        type=server_name_argument,
        action="append",
        default=[],
        metavar="NAME",
        help="a host name or IP address under which it serves; may be repeated",
    )
    commands.add("renew", renew)
    add_holder(commands.add("revoke --operator pat", revoke))
    command = commands.add("serve --port 7443", serve)
    command.add_argument(
        "--port", type=port_argument, default=7443, metavar="PORT", help="where to listen (default: 7443)"
    )
    command.add_argument("--listen", metavar="ADDRESS", help="where to listen (default: every address)")
    command.add_argument(
        "--metrics-listen",
        type=endpoint_argument,
        metavar="ADDRESS:PORT",
        help="also serve /metrics there, with no TLS and to anyone (default: off)",
    )
    command = commands.add("load-site --dry-run < site.json", load_site)
    command.add_argument("--dry-run", action="store_true", help="change nothing")
    command = commands.add("clearance node01 --wait 30", clearance)
    add_node(command)
    command.add_argument("--wait", type=seconds, default=0, metavar="SECONDS", help="how long to wait for it")
    command = commands.add("enroll node01 --verdict pass", enroll)
    add_node(command)
    command.add_argument("--verdict", choices=["pass", "warn"], required=True, help="of its qualification")
    command.add_argument(
        "--curves", action="store_true", help="read each GPU's [watts, rate] pairs as JSON on standard input"
    )
    command = commands.add("withdraw node01 --reason 'fan noise'", withdraw)
    add_node(command)
    command.add_argument("--reason", required=True, metavar="TEXT", help="shown by `rackwright status`")
    add_node(commands.add("forget node01", forget))
    command = commands.add("retire node01 --powered-off", retire)
    add_node(command)
    command.add_argument("--powered-off", action="store_true", help="it is off, so give its watts away")
    command.add_argument("--cleaned", action="store_true", help="its share is gone from its disk")
    command = commands.add("reinstate node01 --share-watts 450 450", reinstate)
    add_node(command)
    command.add_argument(
        "--share-watts", type=float, nargs="+", metavar="WATTS", help="refuse it if it would boot above these"
    )
    commands.add("members", members)
    commands.run()


if __name__ == "__main__":
    main()
