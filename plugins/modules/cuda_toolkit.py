"""Puts a CUDA toolkit on PATH, and keeps its install from moving /usr/local/cuda."""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.extras.cuda import needs_install, provide
from ..module_utils.extras.outcome import module_result

DOCUMENTATION = """
module: cuda_toolkit
short_description: Put a CUDA toolkit on PATH, and guard the links to another
description:
  - It installs nothing. If it returns C(needs_install), install the packages and call it again.
  - A task gives the role's variables as C(settings). The action plugin validates them into these options.
author: The Rackwright authors
options:
  version:
    description: MAJOR.MINOR, or empty for none.
    type: str
    required: true
  packages:
    description: The names of CUDA's installed packages.
    type: list
    elements: str
    required: true
"""
EXAMPLES = """
- name: The toolkit is on PATH
  rackwright.fleet.cuda_toolkit:
    settings: {cuda_toolkit_version: "13.1"}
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
needs_install:
  description: Whether the node lacks this toolkit.
  type: bool
  returned: always
"""

ARGUMENTS = {
    "version": {"type": "str", "required": True},
    "packages": {"type": "list", "elements": "str", "required": True},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    version = module.params["version"]
    install = bool(version) and needs_install(version, module.params["packages"])
    result = module_result(lambda: provide(version, install, module.check_mode), "cuda_toolkit_version: ")
    module.exit_json(needs_install=install, **result)


if __name__ == "__main__":
    main()
