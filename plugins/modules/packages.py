"""The one way in which the roles use apt and dpkg."""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.packages.apt import Apt
from ..module_utils.packages.change import Request, carry_out
from ..module_utils.packages.errors import LeftAloneError, PackageError

DOCUMENTATION = """
module: packages
short_description: Wait for apt, repair a half-finished install, then install, remove and hold
description:
  - Waits for the locks of dpkg, the lists and the archives. It never deletes one, or ends its holder.
  - A repair removes nothing but what was being removed, keeps every hold, and brings no other driver.
  - With no option, it only waits and repairs.
author: The Rackwright authors
options:
  install:
    description: Names, or NAME=VERSION. A held package that is named here moves, and is held again.
    type: list
    elements: str
    default: []
  remove:
    description: Names. They go after the install.
    type: list
    elements: str
    default: []
  hold:
    description: Names to hold at the end.
    type: list
    elements: str
    default: []
  stay_off:
    description: Whether to keep the service that is named after each new package from being enabled.
    type: bool
    default: false
  units_off:
    description: Other units that the install must not enable.
    type: list
    elements: str
    default: []
  update:
    description: Whether the lists must be updated. An install does so by itself, unless they are fresh.
    type: bool
    default: false
  repair:
    description: Whether to finish a half-finished install first.
    type: bool
    default: true
  may_remove:
    description: Whether an install may remove packages that conflict with it.
    type: bool
    default: true
  only_add:
    description: Whether to refuse an install that would remove anything, or bring any part of a driver.
    type: bool
    default: false
  for_upgrade:
    description: Whether upgrade.yml asks. While that is under way, nobody else may change packages.
    type: bool
    default: false
  wait_seconds:
    description: How long to wait for locks, in all.
    type: int
    default: 600
  spare:
    description: What a repair must not harm, from the filter C(rackwright.fleet.to_spare).
    type: dict
    default: {}
"""
EXAMPLES = """
- name: The NFS client is installed, and opens no port
  rackwright.fleet.packages:
    install: [nfs-common]
    units_off: [rpcbind.service, rpcbind.socket]
"""
RETURN = """
done:
  description: The lists C(repaired), C(installed), C(removed) and C(held).
  type: dict
  returned: success
waited_for:
  description: The processes that held a lock meanwhile.
  type: list
  returned: success
left_alone:
  description: Whether it refused because the machine is busy, or in the middle of an upgrade.
  type: bool
  returned: failure
"""

_LISTS = ("install", "remove", "hold", "units_off")
_SWITCHES = {
    "stay_off": False,
    "update": False,
    "repair": True,
    "may_remove": True,
    "only_add": False,
    "for_upgrade": False,
}
ARGUMENTS = {
    **{name: {"type": "list", "elements": "str", "default": []} for name in _LISTS},
    **{name: {"type": "bool", "default": default} for name, default in _SWITCHES.items()},
    "wait_seconds": {"type": "int", "default": 600},
    "spare": {"type": "dict", "default": {}},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    request = Request(
        **{name: module.params[name] for name in (*_LISTS, *_SWITCHES)}, **module.params["spare"]
    )
    try:
        apt = Apt(module.params["wait_seconds"])
        report = carry_out(apt, request, dry_run=module.check_mode)
    except (PackageError, OSError) as error:
        module.fail_json(msg=str(error), left_alone=isinstance(error, LeftAloneError))
    else:
        if report.repaired:
            verb = "would be" if module.check_mode else "was"
            module.warn(f"A half-finished install {verb} repaired: {', '.join(report.repaired)}.")
        done = asdict(report)
        module.exit_json(changed=any(done.values()), done=done, waited_for=apt.patience.waited_for)


if __name__ == "__main__":
    main()
