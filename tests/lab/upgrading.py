"""Running upgrade.yml in the lab, and killing it at a chosen point."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from rackwright.lab import layout
from rackwright.lab.access import ssh_command
from rackwright.lab.machine import find_machine
from tests.lab.driving import CHECKOUT, Run, Site, eventually, host

SITE = Site(CHECKOUT)
FOLDER = "/var/lib/rackwright/upgrade"


def command(nodes, *options, **variables):
    limit = ",".join(map(layout.host_name, nodes))
    return (
        "ansible-playbook",
        "playbooks/upgrade.yml",
        "--limit",
        limit,
        *options,
        "-e",
        json.dumps(variables),
    )


def upgrade(nodes, *options, **variables):
    run = SITE.run(*command(nodes, *options, **variables))
    print(run.output)
    return run


def table(run):
    """Each machine's row, by column."""
    (heading,) = re.findall(r"^  (Node +Result +Driver.*)", run.output, re.MULTILINE)
    rows = re.findall(r"^  (\w+)\.lab\.invalid  +(.*)", run.output.partition(heading)[2], re.MULTILINE)
    columns = re.split("  +", heading)[1:]
    return {name: dict(zip(columns, re.split("  +", row), strict=True)) for name, row in rows}


def results(run):
    return {name: row["Result"] for name, row in table(run).items()}


def software(node):
    """All that a rollback must put back."""
    return host(node).check_output(
        "dpkg-query --show --showformat='${db:Status-Abbrev} ${Package} ${Version}\\n' | grep -v '^rc';"
        "apt-mark showauto; tail -n +1 /etc/apt/preferences.d/* /etc/default/grub.d/* /boot/grub/grub.cfg;"
        "cat /simulated/proc/sys/kernel/osrelease /etc/rackwright/agent/agent.json; modinfo -F version nvidia"
    )


def in_phase(phase):
    return f"""grep -qs '"phase": "{phase}"' {FOLDER}/journal.json"""


@contextlib.contextmanager
def killed_run(nodes, **variables):
    """Yields a function that waits until a shell's condition holds on a node. Then the run is killed."""
    name, *arguments = command(nodes, **variables)
    with tempfile.NamedTemporaryFile("r") as log, Path(log.name).open("w") as output:
        playbook = subprocess.Popen(
            [SITE.programs / name, *arguments],
            cwd=CHECKOUT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )

        def holds(node, condition):
            assert playbook.poll() is None, Run(playbook.returncode, log.read())
            loop = shlex.quote(f"until {condition}; do sleep 0.05; done")
            return SITE.run(*ssh_command(find_machine(node)), f"sudo timeout 10 sh -c {loop}").exit_code == 0

        try:
            yield lambda node, condition: eventually(lambda: holds(node, condition), seconds=900)
        finally:
            _kill_with_its_workers(playbook.pid)
            playbook.wait()
            print(log.read())


def _kill_with_its_workers(pid):
    """Ansible gives each a session of its own, so no process group holds them all."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
        for status in Path("/proc").glob("[0-9]*/status"):
            with contextlib.suppress(OSError):
                if f"\nPPid:\t{pid}\n" in status.read_text():
                    _kill_with_its_workers(int(status.parent.name))
        os.kill(pid, signal.SIGKILL)
