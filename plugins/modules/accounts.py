"""Keeps people's accounts, keys, groups and sudo."""

import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.extras.account_plan import Wanted
from ..module_utils.extras.accounts import Accounts
from ..module_utils.extras.outcome import module_result

DOCUMENTATION = """
module: accounts
short_description: Keep people's accounts, SSH keys, groups and sudo
description:
  - It takes back only what it gave, and deletes no account and no home.
  - A task gives the role's variables as C(settings). The action plugin validates them into these options.
author: The Rackwright authors
options:
  people:
    description: By name, each with C(ssh_keys), C(uid), C(groups) and C(sudo).
    type: dict
    required: true
  groups:
    description: The groups to make, each with its gid or none.
    type: dict
    required: true
  coming_groups:
    description: Groups that count as there in check mode.
    type: list
    elements: str
    default: []
"""
EXAMPLES = """
- name: People have their accounts
  rackwright.fleet.accounts:
    settings: {accounts_users: "{{ accounts_users }}", accounts_groups: {}}
"""
RETURN = """
steps:
  description: What was done, or would be in check mode.
  type: list
  returned: always
notes:
  description: What is not as the inventory says, and was left alone.
  type: list
  returned: always
obstacles:
  description: What could not be done, each with its cure. The action plugin fails the task for them.
  type: list
  returned: always
"""

ARGUMENTS = {
    "people": {"type": "dict", "required": True},
    "groups": {"type": "dict", "required": True},
    "coming_groups": {"type": "list", "elements": "str", "default": []},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    people = {name: Wanted(**each) for name, each in module.params["people"].items()}
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    groups, coming = module.params["groups"], module.params["coming_groups"]
    login = os.environ.get("SUDO_USER", "root")
    module.exit_json(
        **module_result(lambda: Accounts(people, groups, module.check_mode).provide(login, coming))
    )


if __name__ == "__main__":
    main()
