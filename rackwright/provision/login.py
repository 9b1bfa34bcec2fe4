"""What Ansible says when it cannot log in to a machine, with the cure."""

import re
from collections.abc import Mapping
from typing import Any

_SAID_CHARACTERS = 500
_PREAMBLE = re.compile(r"^(Task failed: )?(.*?(reached over ssh|to the host via ssh): |.*?json char found )?")
_NO_ROOT = "Let this user run sudo, or set ansible_user to one who may."
# In this order: the first sign that is found decides.
_CURE_BY_SIGN = {
    "missing sudo password": "Add -K, and type it when asked.",
    "incorrect sudo password": "Type it again. If nodes differ, set ansible_become_password in a vault.",
    "sudoers": _NO_ROOT,
    "may not run sudo": _NO_ROOT,
    "sudo: not found": "Install sudo on it, or set ansible_user to root.",
    "privilege escalation": "Add -K if sudo asks for a password, and check that this user may use it.",
    "identification has changed": "If you reinstalled it, forget its old key with `ssh-keygen -R HOST`.",
    "host key": "Log in to it once with ssh, and check its host key there.",
    "permission denied (": "Check ansible_user, and give that user your key: `ssh-copy-id USER@HOST`.",
    "could not resolve hostname": "Correct its name, or give its address as ansible_host.",
    "connection refused": "Start its SSH server, or set ansible_port.",
    "interpreter": "Install python3 on it, or set ansible_python_interpreter.",
}


def said_by(result: Mapping[str, Any]) -> str:
    said = " ".join(" ".join(str(result.get(key, "")) for key in ("msg", "module_stderr")).split())
    return _PREAMBLE.sub("", said, count=1).rstrip(".")


def known_cure(said: str) -> str | None:
    return next((cure for sign, cure in _CURE_BY_SIGN.items() if sign in said.lower()), None)


def login_problem(result: Mapping[str, Any], otherwise: str = "Check its power and its network.") -> str:
    said = said_by(result)
    return f"{said[-_SAID_CHARACTERS:]}. {known_cure(said) or otherwise}"
