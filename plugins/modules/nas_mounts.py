"""Keeps NFS exports mounted."""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.extras.nas import Share, provide
from ..module_utils.extras.outcome import module_result

DOCUMENTATION = """
module: nas_mounts
short_description: Keep NFS exports in fstab, and mounted
description:
  - It changes only its own lines, hides no file, and waits at most 30 s for each mount.
  - A task gives the role's variables as C(settings). The action plugin validates them into these options.
author: The Rackwright authors
options:
  shares:
    description: By mount point, each with C(source), C(read_only) and C(options).
    type: dict
    required: true
"""
EXAMPLES = """
- name: The NAS is mounted
  rackwright.fleet.nas_mounts:
    settings: {nas_mounts_shares: {/data: "nas.invalid:/export/data"}}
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

ARGUMENTS = {"shares": {"type": "dict", "required": True}}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    shares = {Path(path): Share(**each) for path, each in module.params["shares"].items()}
    module.exit_json(**module_result(lambda: provide(shares, module.check_mode)))


if __name__ == "__main__":
    main()
