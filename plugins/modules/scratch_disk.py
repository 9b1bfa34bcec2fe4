"""Formats a blank disk, and mounts it."""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.serving.weights.disk_probe import DiskError
from ..module_utils.serving.weights.scratch_disk import provide

DOCUMENTATION = """
module: scratch_disk
short_description: Format a disk if it is blank, and keep it mounted
description:
  - A disk that this module formatted earlier is only mounted. Any other that is not blank is refused.
  - No option overrides that.
author: The Rackwright authors
options:
  device:
    description: A whole disk, by its name in /dev/disk/by-id or /dev/disk/by-path.
    type: str
    required: true
  path:
    description: Where to mount it. It must be an empty folder, or not exist.
    type: str
    required: true
"""
EXAMPLES = """
- name: The scratch disk is mounted
  rackwright.fleet.scratch_disk:
    device: /dev/disk/by-id/nvme-EXAMPLE_2TB_SERIAL
    path: /scratch
"""
RETURN = """
steps:
  description: What was done, or would be in check mode, of C(format), C(fstab) and C(mount).
  type: list
  returned: success
"""

ARGUMENTS = {"device": {"type": "str", "required": True}, "path": {"type": "str", "required": True}}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    device, path = module.params["device"].strip(), module.params["path"].strip()
    try:
        steps = provide(device, path, dry_run=module.check_mode)
    except (DiskError, OSError) as error:
        module.fail_json(msg=f"scratch_disk_device {device}: {error}")
    else:
        if "format" in steps and module.check_mode:
            module.warn(f"{device} is blank, and would be formatted.")
        module.exit_json(changed=bool(steps), steps=steps)


if __name__ == "__main__":
    main()
