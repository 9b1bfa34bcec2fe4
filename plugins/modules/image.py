"""Gives Docker an image that it lacks, from its registry or from the bundle."""

import contextlib
import subprocess
import tempfile
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.bundle.download import DeliveryError
from ..module_utils.bundle.image import archive

DOCUMENTATION = """
module: image
short_description: Give Docker an image that it lacks
description: An image that is there stays, even if its tag has moved since.
author: The Rackwright authors
options:
  name:
    description: The image, with a tag or a digest.
    type: str
    required: true
  bundled:
    description: Where the control host serves it, from the action C(bundle_check). Else it is pulled.
    type: dict
"""
EXAMPLES = """
- name: The node has the engine
  rackwright.fleet.image:
    name: vllm/vllm-openai:v0.19.0
"""
RETURN = ""


def load(module: AnsibleModule, name: str, bundled: dict[str, Any]) -> None:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        command = ["docker", "load", "--quiet"]
        docker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
        assert docker.stdin
        # A broken pipe is Docker giving up, and its log says why.
        with contextlib.suppress(BrokenPipeError), docker:
            docker.stdin.writelines(archive(image=name, **bundled))
        if docker.wait():
            log.seek(0)
            module.fail_json(msg=f"Docker could not load {name}: {log.read().strip()}")


def main() -> None:
    arguments = {"name": {"type": "str", "required": True}, "bundled": {"type": "dict"}}
    module = AnsibleModule(arguments, supports_check_mode=True)
    name, bundled = module.params["name"], module.params["bundled"]
    lookup = ["docker", "image", "inspect", "--format=present", name]
    if module.get_bin_path("docker") and module.run_command(lookup)[0] == 0:
        module.exit_json(changed=False)
    if not module.check_mode and not bundled:
        module.run_command(["docker", "pull", "--quiet", name], check_rc=True)
    elif not module.check_mode:
        try:
            load(module, name, bundled)
        except DeliveryError as error:
            module.fail_json(msg=f"{name} was not loaded. {error}")
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
