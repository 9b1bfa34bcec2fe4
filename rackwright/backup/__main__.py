"""Runs on the control host for the backup role. A request comes on standard input, so no secret is listed."""

import os
import subprocess
import sys

from cryptography.fernet import Fernet

from qual.errors import RackwrightError
from rackwright.backup.content import Places, Request
from rackwright.backup.restoring import restore
from rackwright.backup.snapshot import take


def answer(verb: str, request: bytes, places: Places) -> str:
    if verb == "take":
        # Under a key for this one trip, since `ansible-playbook -vvv` shows what a host answers.
        return Fernet(request).encrypt(take(places).packed()).decode()
    return restore(Request.model_validate_json(request), places, _stop_controller).model_dump_json()


def _stop_controller() -> None:
    subprocess.run(["systemctl", "stop", "rackwright-controller.service"], check=False)


if __name__ == "__main__":
    os.umask(0o022)  # the controller's account must be able to read the certificates
    try:
        print(answer(sys.argv[1], sys.stdin.buffer.read(), Places()))
    except RackwrightError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error}. Check the control host's disk, and run again.")
