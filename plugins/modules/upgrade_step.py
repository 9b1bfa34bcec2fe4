"""One step of a node's upgrade, or of its rollback."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.packages.apt import Apt
from ..module_utils.packages.errors import PackageError
from ..module_utils.upgrade.answers import answer
from ..module_utils.upgrade.change import Request
from ..module_utils.upgrade.detached import detached
from ..module_utils.upgrade.journal import Records
from ..module_utils.upgrade.machine import Machine
from ..module_utils.upgrade.offers import Offers

DOCUMENTATION = """
module: upgrade_step
short_description: Take one step of a node's upgrade, or of its rollback
description:
  - For the role C(upgrade), through the action of the same name.
  - A step goes on if its connection is lost, and the next one waits for it.
author: The Rackwright authors
options:
  step:
    description: Which one.
    type: str
    required: true
"""
EXAMPLES = """
- name: The node's packages are those that its journal names
  rackwright.fleet.upgrade_step:
    step: apply
"""
RETURN = """
progress:
  description: The fields of C(rackwright.upgrade.summary.Progress).
  type: dict
  returned: always
setback:
  description: The C(kind) and the C(detail) of what stopped the step.
  type: dict
  returned: when it did not succeed
"""

# As the action calls it.
ARGUMENTS = {
    "step": {"type": "str", "required": True},
    "host_root": {"type": "path", "required": True},
    "lock_wait_seconds": {"type": "int", "required": True},
    "given": {"type": "dict", "required": True},
}
LOCK = Path("/run/rackwright-upgrade.lock")


def take_step(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    apt = Apt(params["lock_wait_seconds"])

    @contextmanager
    def open_offers(request: Request) -> Iterator[Offers]:
        # /tmp may be in memory, and a driver with a kernel is over a gigabyte.
        with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="rackwright-upgrade-") as scratch:
            yield Offers(apt, Path(scratch), request.files)

    given = params["given"] | {"step": params["step"], "check_mode": check_mode}
    return answer(given, Records(apt.root), Machine(apt, Path(params["host_root"])), open_offers)


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    try:
        module.exit_json(answer=detached(lambda: take_step(module.params, module.check_mode), LOCK))
    except (PackageError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
