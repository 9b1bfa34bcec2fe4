"""One step of a drain. The action of the same name orders the steps."""

from dataclasses import asdict
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.drain.files import DrainFiles
from ..module_utils.drain.machine import Machine
from ..module_utils.drain.steps import Answer, Steps
from ..module_utils.drain.work import DrainError

DOCUMENTATION = """
module: drain
short_description: Clear a node's GPUs of work, or give it its service back
description: Use it through the role C(rackwright.fleet.drain).
author: The Rackwright authors
options:
  settings:
    description: The role's variables, by their names.
    type: dict
    required: true
  workloads:
    description: The units to stop besides the models.
    type: list
    elements: str
    default: []
  undo:
    description: Whether to end the drain instead.
    type: bool
    default: false
"""
EXAMPLES = """
- name: The node is drained
  ansible.builtin.import_role:
    name: rackwright.fleet.drain
"""
RETURN = """
outcome:
  description: C(drained) or C(restored), and a C(detail) with cause and cure.
  type: dict
  returned: success
"""

# As the action calls it.
ARGUMENTS = {
    "step": {"type": "str", "required": True},
    "seconds": {"type": "float", "required": True},
    "workloads": {"type": "list", "elements": "str", "required": True},
    "reason": {"type": "str", "required": True},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    files, given = DrainFiles(Path("/")), module.params
    steps = Steps(files, Machine())
    changing = {
        "stop": lambda: steps.stop(given["workloads"], given["reason"]),
        "wait": lambda: steps.wait(given["seconds"]),
        "kill": lambda: steps.kill(int(given["seconds"])),
        "start": steps.start,
        "await_replicas": lambda: steps.await_replicas(given["seconds"]),
        "give_up": steps.give_up,
    }
    try:
        if given["step"] == "preview":
            answer = steps.preview(given["workloads"])
        elif module.check_mode:
            answer = Answer(changed=files.gate.exists())
        else:
            with files.locked():
                answer = changing[given["step"]]()
    except DrainError as error:
        module.fail_json(msg=str(error))
    except OSError as error:
        module.fail_json(msg=f"{error}. Check the node's disk, and run again.")
    else:
        module.exit_json(answer=asdict(answer))


if __name__ == "__main__":
    main()
