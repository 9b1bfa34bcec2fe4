"""Keeps the control host's copy of the bundle. The action of the same name sends the files."""

import os
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.bundle import store
from ..module_utils.bundle.download import DeliveryError

DOCUMENTATION = """
module: bundle_store
short_description: Keep a copy of the bundle's packages and images on the control host
description: Only what it lacks is sent, so an interrupted copy resumes. Images of earlier bundles go.
author: The Rackwright authors
options:
  folder:
    description: The bundle, on the machine that runs Ansible.
    type: path
    required: true
  store:
    description: The copy.
    type: path
    required: true
"""
EXAMPLES = """
- name: The control host has the bundle
  rackwright.fleet.bundle_store:
    folder: /media/stick/bundle
    store: /var/lib/rackwright-bundle/store
"""
RETURN = ""

# What the action passes: first every file's size, and then each batch that it has sent.
ARGUMENTS = {
    "store": {"type": "path", "required": True},
    "sizes_bytes": {"type": "dict"},
    "arrivals": {"type": "path"},
    "files": {"type": "list", "elements": "dict"},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    folder, sizes_bytes = Path(module.params["store"]), module.params["sizes_bytes"]
    os.umask(0o022)
    try:
        if sizes_bytes is None:
            store.take_in(folder, Path(module.params["arrivals"]), module.params["files"])
            module.exit_json(changed=True)
        unused, absent = store.unused_images(folder, sizes_bytes), store.absent(folder, sizes_bytes)
        if not module.check_mode:
            for path in unused:
                path.unlink()
            store.require_room(folder, sum(sizes_bytes[name] for name in absent))
        module.exit_json(changed=bool(unused or absent), absent=absent)
    except (DeliveryError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
