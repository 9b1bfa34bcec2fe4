"""One step of ship.yml. The request holds secrets, so it comes on standard input."""

import json
import os
import sys
from pathlib import Path

from pydantic import BaseModel

from qual.errors import RackwrightError
from rackwright.shipping.node.clearing import clear, clear_logs
from rackwright.shipping.node.inspection import inspect
from rackwright.shipping.node.logins import hand_over
from rackwright.shipping.node.machine import Machine
from rackwright.shipping.node.survey import survey
from rackwright.shipping.records import Request


def _serve(request: Request, machine: Machine) -> BaseModel | None:
    match request.step:
        case "survey":
            return survey(machine, Path(request.host_root))
        case "clear":
            clear(machine, request.marks)
            return None
        case "inspect":
            clear_logs(machine)
            return inspect(machine, request.marks)
        case "hand_over":
            hand_over(machine, request.buyer_keys)
            return inspect(machine, request.marks, request.buyer_keys)


def main() -> None:
    request = Request.model_validate_json(sys.stdin.buffer.read())
    os.environ["PATH"] = f"{os.environ.get('PATH', '/usr/bin')}:/usr/sbin:/sbin"
    machine = Machine(Path("/"), os.environ.get("SUDO_USER", "root"), request.keep)
    try:
        answer = _serve(request, machine)
    except RackwrightError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename} on the node: {error.strerror}. Mend that, and run again.")
    print(json.dumps(answer and answer.model_dump(mode="json")))


if __name__ == "__main__":
    main()
