"""`rackwright power what-if`."""

from rackwright.errors import UnavailableError


def what_if() -> None:
    """Show the limits that the controller would choose for a demand.

    Example: rackwright power what-if -i inventory/example --demand demand.json
    """
    raise UnavailableError("what-if is not implemented yet.")
