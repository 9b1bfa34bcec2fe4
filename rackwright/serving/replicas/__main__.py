"""The `rackwright-serving` command."""

import sys
from argparse import Namespace

from pydantic import ValidationError

from qual.errors import InputError
from rackwright.power.messages import first_complaint
from rackwright.power.service import CommandLine, notify_systemd, print_json, seconds
from rackwright.serving.replicas.files import NodeFiles
from rackwright.serving.replicas.job import Jobs, Progress

# The unit takes this for a success, and does not start again.
NO_MODEL_EXIT_CODE = 78


def status(arguments: Namespace) -> int:
    """Show this node's replicas.

    Exits with 1 unless all are ready or resting.
    """
    replicas = list(NodeFiles(arguments.root).shown())
    if arguments.json:
        print_json({"format": 1, "replicas": [each.model_dump(mode="json") for each in replicas]})
    else:
        print("\n".join(f"slot {each.slot}: {each.long_text}" for each in replicas) or "It has no model.")
    return 0 if all(each.ready or each.resting for each in replicas) else 1


def run(arguments: Namespace) -> int:
    """Run a slot's replica, as its unit does."""
    from rackwright.serving.replicas.supervisor import Supervisor

    notify_systemd("READY=1\nSTATUS=Loading")
    files = NodeFiles(arguments.root)
    if (spec := files.spec(arguments.slot)) is None:
        print(f"Slot {arguments.slot} has no model.", file=sys.stderr)
        return NO_MODEL_EXIT_CODE
    Supervisor(files, spec).run()
    return 0


def apply(arguments: Namespace) -> None:
    """Begin the change that site.yml sends on standard input."""
    from rackwright.serving.replicas.orders import Order
    from rackwright.serving.replicas.programs import Units
    from rackwright.serving.replicas.rollout import Rollout

    try:
        order = Order.model_validate_json(sys.stdin.buffer.read())
    except ValidationError as error:
        raise InputError(f"Standard input holds no order ({first_complaint(error)}). Run site.yml.") from None
    files, units = NodeFiles(arguments.root), Units(arguments.root)
    if order.check_only:
        progress = Progress(job=None, outcome=Rollout(order, files, units, print).preview())
    else:
        progress = Jobs(files).begin(lambda say: Rollout(order, files, units, say).run(), arguments.wait)
    print(progress.model_dump_json())


def follow(arguments: Namespace) -> None:
    """Print how far a change has come."""
    print(Jobs(NodeFiles(arguments.root)).follow(arguments.job, arguments.wait).model_dump_json())


def main() -> None:
    commands = CommandLine("rackwright-serving", "Runs this node's models.", "status", {"--root": "/"})
    commands.add("status --json", status).add_argument(
        "--json", action="store_true", help="print one JSON object"
    )
    commands.add("run 0", run).add_argument(
        "slot", type=int, metavar="SLOT", help="the replica's lowest declared GPU"
    )
    beginning, following = commands.add("apply <order.json", apply), commands.add("follow JOB", follow)
    following.add_argument("job", metavar="JOB", help="as `apply` printed it")
    for command in (beginning, following):
        command.add_argument(
            "--wait",
            type=seconds,
            default=15,
            metavar="SECONDS",
            help="how long to wait for its end (default: 15)",
        )
    commands.run()


if __name__ == "__main__":
    main()
