"""Keeps a systemd service enabled and running on its current files."""

import contextlib
import time
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.small_files import FILES_ARGUMENT, keep_files

DOCUMENTATION = """
module: unit
short_description: Keep a service enabled and running on its current files
description:
  - Restarts the service if one of its files is newer than its start. Unlike a handler's, such a
    restart is not forgotten when a run fails, is interrupted or has to defer the node.
  - Reloads systemd only if this unit needs it, since a reload takes the GPUs from containers that
    were started with C(--gpus). Enabling a unit with systemctl would always reload.
author: The Rackwright authors
options:
  name:
    description: The unit, with its suffix.
    type: str
    required: true
  definition:
    description: The text of the unit's file, if that is ours to keep.
    type: str
  files:
    description:
      - More files to keep first, as M(rackwright.fleet.files) takes them.
      - A change restarts the service only if the file is also in O(restart_after).
    type: list
    elements: dict
    default: []
  answers:
    description: Wait until the page at C(url), on this machine, holds C(text), for up to C(seconds).
    type: dict
  restart_after:
    description: Files and links that the service reads when it starts.
    type: list
    elements: path
    default: []
  reload_after:
    description: Files and folders that the service reads again when it is reloaded.
    type: list
    elements: path
    default: []
  start:
    description: Whether to start it now. If not, it is only enabled, and may be absent.
    type: bool
    default: true
  may_reload:
    description: Whether systemd may be reloaded.
    type: bool
    default: true
  may_restart:
    description: Whether a running service may be restarted.
    type: bool
    default: true
"""
EXAMPLES = """
- name: Docker runs with its settings
  rackwright.fleet.unit:
    name: docker.service
    restart_after: [/etc/docker/daemon.json]
"""
RETURN = """
was_running:
  description: Whether the service ran before this task.
  type: bool
  returned: success
pending:
  description: Whether it needs a restart that was not allowed.
  type: bool
  returned: success
"""

ARGUMENTS = {
    "name": {"type": "str", "required": True},
    "definition": {"type": "str"},
    "files": FILES_ARGUMENT,
    "answers": {
        "type": "dict",
        "options": {
            "url": {"type": "str", "required": True},
            "text": {"type": "str", "required": True},
            "seconds": {"type": "int", "required": True},
        },
    },
    "restart_after": {"type": "list", "elements": "path", "default": []},
    "reload_after": {"type": "list", "elements": "path", "default": []},
    "start": {"type": "bool", "default": True},
    "may_reload": {"type": "bool", "default": True},
    "may_restart": {"type": "bool", "default": True},
}
PROPERTIES = "LoadState,ActiveState,NeedDaemonReload,FragmentPath,InactiveExitTimestampMonotonic"
UNITS = Path("/etc/systemd/system")
BOOT_LINKS = UNITS / "multi-user.target.wants"
RELOAD_STAMPS = Path("/run/rackwright-reloads")


def show(module: AnsibleModule, name: str) -> dict[str, str]:
    listing = module.run_command(["systemctl", "show", f"--property={PROPERTIES}", name], check_rc=True)[1]
    return dict(line.split("=", 1) for line in listing.splitlines())


def starts_at_boot(module: AnsibleModule, name: str) -> bool:
    """From the disk. What `systemctl show` tells dates from the last reload."""
    if (BOOT_LINKS / name).exists():
        return True
    return bool(module.run_command(["systemctl", "is-enabled", name])[1].strip() == "enabled")


def started_at(unit: dict[str, str]) -> float:
    return time.time() - time.monotonic() + int(unit["InactiveExitTimestampMonotonic"]) / 1e6


def changed_since(moment: float, files: list[str]) -> bool:
    """A folder changes when a file directly in it is added, deleted or replaced by a rename."""
    return any(path.lstat().st_ctime > moment for path in map(Path, files) if path.exists())


def needs_reload(name: str, unit: dict[str, str], files: list[str]) -> bool:
    stamp = RELOAD_STAMPS / name
    return changed_since(max(started_at(unit), stamp.stat().st_mtime if stamp.exists() else 0), files)


def reload(module: AnsibleModule, name: str) -> None:
    if module.run_command(["systemctl", "reload", name])[0]:
        fail_with_log(module, name, "did not take its new settings")
    RELOAD_STAMPS.mkdir(exist_ok=True)
    (RELOAD_STAMPS / name).touch()


def fail_with_log(module: AnsibleModule, name: str, what: str) -> None:
    log = module.run_command(["journalctl", f"--unit={name}", "--lines=8", "--output=cat"])[1]
    module.fail_json(msg=f"{name} {what}. Its log ends with: {log}")


def start(module: AnsibleModule, name: str) -> None:
    failed = module.run_command(["systemctl", "restart", name])[0]
    if failed or show(module, name)["ActiveState"] != "active":
        fail_with_log(module, name, "did not start")


def wait_for_answer(module: AnsibleModule, name: str, url: str, text: str, seconds: int) -> None:
    from http.client import HTTPException  # slow to import, and most units have no page
    from urllib.request import ProxyHandler, build_opener

    deadline, direct = time.monotonic() + seconds, build_opener(ProxyHandler({}))
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, HTTPException), direct.open(url, timeout=30) as page:
            if text.encode() in page.read():
                return
        time.sleep(0.5)
    fail_with_log(module, name, f"did not answer at {url} within {seconds} s")


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    name, definition = module.params["name"], module.params["definition"]
    own = [{"path": str(UNITS / name), "content": definition, "mode": "0644"}] if definition else []
    written = keep_files(module, module.params["files"] + own)
    restart_after = module.params["restart_after"] + [file["path"] for file in own]
    unit = show(module, name)
    if unit["LoadState"] != "loaded":
        if module.check_mode or not module.params["start"]:
            changed = module.params["start"] or bool(written["changed_files"])
            module.exit_json(changed=changed, was_running=False, pending=False, **written)
        module.fail_json(
            msg=f"systemd cannot load {name}: it is {unit['LoadState']}. See `systemctl status {name}`."
        )

    running = unit["ActiveState"] == "active"
    outdated = running and changed_since(started_at(unit), restart_after)
    enable = not starts_at_boot(module, name)
    restart = module.params["start"] and (not running or (outdated and module.params["may_restart"]))
    if enable and not module.check_mode:
        BOOT_LINKS.mkdir(exist_ok=True)
        (BOOT_LINKS / name).unlink(missing_ok=True)
        (BOOT_LINKS / name).symlink_to(unit["FragmentPath"])
    if restart and not module.check_mode:
        if unit["NeedDaemonReload"] == "yes" and module.params["may_reload"]:
            module.run_command(["systemctl", "daemon-reload"], check_rc=True)
        start(module, name)
    stale = running and not restart and needs_reload(name, unit, module.params["reload_after"])
    if stale and not module.check_mode:
        reload(module, name)
    if module.params["answers"] and not module.check_mode:
        wait_for_answer(module, name, **module.params["answers"])
    changed = enable or restart or stale or bool(written["changed_files"])
    module.exit_json(changed=changed, was_running=running, pending=outdated and not restart, **written)


if __name__ == "__main__":
    main()
