"""Hands a request to Rackwright's backup program on the control host."""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: backup_program
short_description: Run the backup program with a secret request
description:
  - M(ansible.builtin.command) would write its standard input to the host's journal.
author: The Rackwright authors
options:
  program:
    description: Its path.
    type: path
    required: true
  verb:
    description: What it is to do.
    type: str
    choices: [take, restore]
    required: true
  request:
    description: Its standard input. It is never shown.
    type: str
    required: true
"""
EXAMPLES = """
- name: The control host's state is read
  rackwright.fleet.backup_program:
    program: /opt/rackwright/current/bin/backup
    verb: take
    request: "{{ key_for_the_answer }}"
"""
RETURN = """
answer:
  description: Its standard output.
  type: str
  returned: success
"""

ARGUMENTS = {
    "program": {"type": "path", "required": True},
    "verb": {"type": "str", "choices": ["take", "restore"], "required": True},
    "request": {"type": "str", "required": True, "no_log": True},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS)
    program, verb, request = (module.params[name] for name in ARGUMENTS)
    if not Path(program).exists():
        module.fail_json(msg=f"{program} is not there. On a control host in use, run site.yml first.")
    failed, answer, errors = module.run_command([program, verb], data=request, binary_data=True)
    if failed:
        module.fail_json(msg=errors.strip())
    module.exit_json(changed=False, answer=answer.strip())


if __name__ == "__main__":
    main()
