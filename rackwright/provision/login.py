"""What Ansible says when it cannot log in to a machine, with the cure."""

import re
from collections.abc import Mapping
from typing import Any

_SAID_CHARACTERS = 500
_PREAMBLE = re.compile(r"^(Task failed: )?(.*?(reached over ssh|to the host via ssh): |.*?json char found )?")
_NO_ROOT = "Let this user run sudo, or set ansible_user to one who may."
# In this order: the first sign that is found decides.
_CURE_BY_SIGN_AFTER_LOGIN = {
    "missing sudo password": "Add -K, and type it when asked.",
    "incorrect sudo password": "Type it again. If nodes differ, set ansible_become_password in a vault.",
    "not in the sudoers": _NO_ROOT,
    "may not run sudo": _NO_ROOT,
    "sudo: not found": "Install sudo on it, or set ansible_user to root.",
    "privilege escalation prompt": "Add -K if sudo asks for a password, and check that this user may use it.",
    "module interpreter": "Install python3 on it, or set ansible_python_interpreter.",
}
# A task that ran may say the same of another server.
_CURE_BY_SIGN_OF_SSH = {
    "identification has changed": "If you reinstalled it, forget its old key with `ssh-keygen -R HOST`.",
    "host key": "Log in to it once with ssh, and check its host key there.",
    "permission denied (": "Check ansible_user, and give that user your key: `ssh-copy-id USER@HOST`.",
    "could not resolve hostname": "Correct its name, or give its address as ansible_host.",
    "connection refused": "Start its SSH server, or set ansible_port.",
}


def _said_by(result: Mapping[str, Any]) -> str:
    said = " ".join(" ".join(str(result.get(key, "")) for key in ("msg", "module_stderr")).split())
    return _PREAMBLE.sub("", said, count=1).rstrip(".")


def _cure(said: str, cure_by_sign: Mapping[str, str]) -> str | None:
    return next((cure for sign, cure in cure_by_sign.items() if sign in said.lower()), None)


def lacks_root_or_python(result: Mapping[str, Any]) -> bool:
    return _cure(_said_by(result), _CURE_BY_SIGN_AFTER_LOGIN) is not None


def login_problem(result: Mapping[str, Any], otherwise: str = "Check its power and its network.") -> str:
    said = _said_by(result)
    cure = _cure(said, _CURE_BY_SIGN_AFTER_LOGIN | _CURE_BY_SIGN_OF_SSH)
    return f"{said[-_SAID_CHARACTERS:]}. {cure or otherwise}"
