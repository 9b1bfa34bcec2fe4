"""Makes apt see only the bundle, or its own sources again."""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.bundle.download import DeliveryError
from ..module_utils.bundle.sources import MIRRORS, SWITCH, source_files
from ..module_utils.small_files import keep_files

DOCUMENTATION = """
module: bundle_source
short_description: Make apt see only the bundle, or its own sources again
description: The machine's own sources are hidden by one file of settings, and never changed.
author: The Rackwright authors
options:
  index:
    description: The index of packages, from the action C(bundle_check). Left out, the bundle is given up.
    type: dict
"""
EXAMPLES = """
- name: Apt has its own sources again
  rackwright.fleet.bundle_source:
"""
RETURN = ""


def main() -> None:
    module = AnsibleModule({"index": {"type": "dict"}}, supports_check_mode=True)
    root, index = Path("/"), module.params["index"]
    if not index:
        changed = (root / SWITCH).exists()
        if not module.check_mode:
            for path in (SWITCH, MIRRORS):
                (root / path).unlink(missing_ok=True)
        module.exit_json(changed=changed)
    try:
        files = source_files(root, index["url"], index["file"], fetch=not module.check_mode)
    except DeliveryError as error:
        module.fail_json(msg=str(error))
    else:
        wanted = [{"path": str(path), "content": text, "mode": "0644"} for path, text in files.items()]
        module.exit_json(changed=bool(keep_files(module, wanted)["changed_files"]))


if __name__ == "__main__":
    main()
