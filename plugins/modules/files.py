"""Keeps several small text files, in one round trip."""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.small_files import FILES_ARGUMENT, keep_files

DOCUMENTATION = """
module: files
short_description: Keep several small text files
description:
  - M(ansible.builtin.copy) takes two round trips for each file, and makes no folders.
  - Not for secrets, since the content is logged and shown in diffs.
author: The Rackwright authors
options:
  files:
    description: The files. Missing folders are made.
    type: list
    elements: dict
    default: []
    suboptions:
      path:
        description: Where the file is.
        type: path
        required: true
      content:
        description: Its text.
        type: str
        required: true
      mode:
        description: Its permissions, in octal.
        type: str
        default: "0644"
      validate:
        description: The words of a command that must accept the new file first. C(%s) is its path.
        type: list
        elements: str
  seen:
    description:
      - C(own_files) of a state from M(rackwright.fleet.node_state).
        If it shows every file as wanted, the node is not asked.
      - Only for files that the run has not touched since it read that state.
    type: dict
"""
EXAMPLES = """
- name: Nouveau is blocked
  rackwright.fleet.files:
    files:
      - {path: /etc/modprobe.d/nouveau.conf, content: blacklist nouveau}
"""
RETURN = """
changed_files:
  description: The paths that were written.
  type: list
  returned: success
"""


def main() -> None:
    module = AnsibleModule({"files": FILES_ARGUMENT, "seen": {"type": "dict"}}, supports_check_mode=True)
    written = keep_files(module, module.params["files"])
    module.exit_json(changed=bool(written["changed_files"]), **written)


if __name__ == "__main__":
    main()
