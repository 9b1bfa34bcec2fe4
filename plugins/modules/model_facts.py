"""Reads what decides whether models fit, before their weights are fetched."""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.serving.weights.facts import answers_for
from ..module_utils.serving.weights.hub import Hub

DOCUMENTATION = """
module: model_facts
short_description: Read models' config.json or GGUF header, and the size of their weights
description:
  - It needs only Python on the node. The hub is not asked about a model that is stored already.
  - A NAS is mounted read-only for a moment, except in check mode.
author: The Rackwright authors
options:
  models:
    description: Entries of C(serving_models), by name.
    type: dict
    required: true
  store:
    description: The folder in which the node keeps weights. It need not exist.
    type: path
  hub_endpoint:
    description: The hub, or a mirror of it.
    type: str
    default: https://huggingface.co
  hub_token:
    description: For gated and private models. It is sent to O(hub_endpoint) alone.
    type: str
"""
EXAMPLES = """
- name: The models are known
  rackwright.fleet.model_facts:
    models: {chat: {source: Qwen/Qwen2.5-0.5B-Instruct}}
"""
RETURN = """
models:
  description: >-
    For each name, one of C(facts), C(problem) and C(later), which says why a NAS cannot be asked yet.
    With them come C(folder), if the model is stored, and C(warning), if its source is away.
  type: dict
  returned: success
"""

ARGUMENTS = {
    "models": {"type": "dict", "required": True},
    "store": {"type": "path"},
    "hub_endpoint": {"type": "str", "default": Hub.endpoint},
    "hub_token": {"type": "str", "no_log": True},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    given = module.params
    store = Path(given["store"]) if given["store"] else None
    hub = Hub(given["hub_endpoint"], given["hub_token"])
    answers = answers_for(given["models"], store, hub, may_mount=not module.check_mode)
    for warning in {answer["warning"] for answer in answers.values()} - {None}:
        module.warn(warning)
    module.exit_json(changed=False, models=answers)


if __name__ == "__main__":
    main()
