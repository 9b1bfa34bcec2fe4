"""Reads many nodes at once through Ansible, so that it logs in exactly as the playbooks do."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ansible import constants

from qual.errors import UnavailableError
from rackwright.collection import collection_root, collections_path
from rackwright.provision.login import login_problem
from rackwright.provision.state import NodeState
from rackwright.words import listing

MAX_AT_ONCE = 100
HOST_ROOT = "{{ site_host_root | default(omit) }}"
_GROUP = "rackwright_surveyed"
# A card that hangs is asked twice, and the login takes its time too.
_PROGRAMS_SHARE_OF_TIMEOUT = 1 / 3
_NO_ANSWER = "Check its power and its network, or give it longer with --timeout."

Task = Mapping[str, Any]


@dataclass
class Answer:
    results: dict[str, Any] = field(default_factory=dict)  # of all its tasks together
    problem: str | None = "Ansible gave no answer for it. Try `ansible NODE -m ping`."

    def state(self) -> NodeState:
        """Raises UnavailableError where it could not be read."""
        if self.problem:
            raise UnavailableError(self.problem)
        state = NodeState.from_roles(self.results["state"])
        # A hung nvidia-smi spoils only what is known of the cards.
        if slow := [program for program in state.timed_out if program != "nvidia-smi"]:
            raise UnavailableError(f"No answer in time from {listing(slow)}. Give it longer with --timeout.")
        return state


def state_task(timeout_seconds: int, ask_agent: bool) -> Task:
    programs_seconds = timeout_seconds * _PROGRAMS_SHARE_OF_TIMEOUT
    arguments = {"host_root": HOST_ROOT, "timeout_seconds": programs_seconds, "ask_agent": ask_agent}
    return {"rackwright.fleet.node_state": arguments}


def survey(
    sources: Sequence[str],
    names: Sequence[str],
    tasks: Sequence[Task],
    login_options: Sequence[str],
    timeout_seconds: int,
) -> dict[str, Answer]:
    """Every name gets an answer. The timeout is for each task on each node."""
    play = {
        "hosts": _GROUP,
        "gather_facts": False,
        "become": True,
        "check_mode": True,
        "strategy": "free",
        "timeout": timeout_seconds,
        "tasks": tasks,
    }
    with tempfile.TemporaryDirectory(prefix="rackwright-") as name:
        hosts, playbook, answers = (Path(name, file) for file in ("hosts.json", "play.json", "answers"))
        hosts.write_text(json.dumps({_GROUP: {"hosts": dict.fromkeys(names)}}))
        playbook.write_text(json.dumps([play]))
        inventories = [f"--inventory={source}" for source in (*sources, hosts)]
        forks = f"--forks={min(len(names), MAX_AT_ONCE)}"
        # -P: a site's folder must not shadow Python's modules.
        command = [sys.executable, "-P", "-m", "ansible.cli.playbook", *inventories, forks, *login_options]
        run = subprocess.run(
            [*command, playbook], env=_environment(answers), capture_output=True, text=True, errors="replace"
        )
        if not answers.exists():
            said = " ".join(run.stderr.split()) or f"exit code {run.returncode}"
            raise UnavailableError(
                f"Ansible read no node: {said}\nCheck that `ansible all -m ping` works here."
            )
        return parse_answers(names, answers.read_text())


def _environment(answers: Path) -> dict[str, str]:
    ours = {
        "RACKWRIGHT_ANSWERS": str(answers),
        "ANSIBLE_STDOUT_CALLBACK": "rackwright.fleet.answers",
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([str(collections_path()), *constants.COLLECTIONS_PATHS]),
        "ANSIBLE_NOCOLOR": "1",
        "ANSIBLE_RUN_TAGS": "all",
    }
    if not constants.CONFIG_FILE:  # without its pipelining, Ansible would write files on the node
        ours["ANSIBLE_CONFIG"] = str(collection_root() / "ansible.cfg")
    return {**os.environ, **ours}


def parse_answers(names: Sequence[str], lines: str) -> dict[str, Answer]:
    """A node's last result decides whether it was read, so a rescue makes up for a failure."""
    answers = {name: Answer() for name in names}
    for line in map(json.loads, lines.splitlines()):
        answer = answers[line["host"]]
        if line["status"] == "ok":
            answer.results |= line["result"]
            answer.problem = None
        else:
            answer.problem = login_problem(line["result"], _NO_ANSWER)
    return answers
