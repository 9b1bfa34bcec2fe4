"""The `rackwright-gateway` command, which its unit runs."""

from argparse import Namespace

from rackwright.power.service import CommandLine, print_json, seconds
from rackwright.serving.gateway import keeper


def run(arguments: Namespace) -> int:
    """Run the gateway, as its unit does.

    It prints nginx's access log, serves metrics, and follows changed addresses and certificates.
    """
    return 1 if keeper.run(_gateway(arguments), arguments.metrics_port, arguments.refresh) else 0


def reload(arguments: Namespace) -> None:
    """Have the running gateway take its current settings.

    Requests in flight finish on the old ones.
    """
    keeper.reload(_gateway(arguments))


def check(arguments: Namespace) -> int:
    """Say whether the gateway reaches these nodes' fronts.

    Exits with 1 if it cannot use one of them.
    """
    problems = keeper.check(_gateway(arguments), arguments.nodes)
    if arguments.json:
        print_json({"problems": problems})
    else:
        for node in arguments.nodes:
            print(f"{node}: {problems.get(node, 'The gateway reaches it.')}")
    return 1 if problems else 0


def _gateway(arguments: Namespace) -> keeper.Gateway:
    return keeper.Gateway(arguments.config_dir, arguments.state_dir, arguments.run_dir, arguments.user)


def main() -> None:
    commands = CommandLine(
        "rackwright-gateway",
        "The address at which clients reach the fleet's models.",
        "run --user rackwright-gateway",
        {
            "--config-dir": "/etc/rackwright/gateway",
            "--state-dir": "/var/lib/rackwright-gateway",
            "--run-dir": "/run/rackwright-gateway",
        },
    )
    running = commands.add("run --user rackwright-gateway", run)
    running.add_argument(
        "--metrics-port",
        type=int,
        default=9402,
        metavar="PORT",
        help="for /metrics on 127.0.0.1 (default: 9402)",
    )
    running.add_argument(
        "--refresh",
        type=seconds,
        default=15,
        metavar="SECONDS",
        help="how often to look for changes (default: 15)",
    )
    for command in (running, commands.add("reload --user rackwright-gateway", reload)):
        command.add_argument("--user", metavar="NAME", help="the account of nginx's workers")
    checking = commands.add("check node01 node02", check)
    checking.add_argument("nodes", nargs="*", metavar="NODE", help="its name in the inventory")
    checking.add_argument("--json", action="store_true", help="print one JSON object")
    checking.set_defaults(user=None)
    commands.run()


if __name__ == "__main__":
    main()
