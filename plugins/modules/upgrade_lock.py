"""Compares and swaps the text of the site's one lock on upgrades."""

import fcntl
import os
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.files import read_if_present, remove_durably, write_atomically

DOCUMENTATION = """
module: upgrade_lock
short_description: Let one run of upgrade.yml at a time change the site
description: For the role C(upgrade), on the control host, through the action of the same name.
author: The Rackwright authors
options:
  release:
    description: Whether to give the lock back, if this run holds it.
    type: bool
    default: false
  take_over:
    description: Whether to take the lock from a run that is not known to be over.
    type: bool
    default: false
"""
EXAMPLES = """
- name: No other upgrade runs
  rackwright.fleet.upgrade_lock:
  delegate_to: control.example.invalid
"""
RETURN = """
obstacle:
  description: Why the lock was not taken, with the cure. Empty if it was.
  type: str
  returned: success
"""

# As the action calls it. Not under /run, since the control host may be a node that reboots.
ARGUMENTS = {"old": {"type": "str", "required": True}, "new": {"type": "str", "required": True}}
LOCK = Path("/var/lib/rackwright-upgrade-lock.json")


def main() -> None:
    module = AnsibleModule(ARGUMENTS)
    fcntl.flock(os.open(LOCK.parent, os.O_RDONLY), fcntl.LOCK_EX)
    if (held := read_if_present(LOCK).decode(errors="replace")) == module.params["old"]:
        if held := module.params["new"]:
            write_atomically(LOCK, held)
        else:
            remove_durably(LOCK)
    module.exit_json(held=held)


if __name__ == "__main__":
    main()
