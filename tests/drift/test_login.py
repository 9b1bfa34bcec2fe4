"""Through the real Ansible, with a script in place of ssh."""

import json
import subprocess
import sys

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

SSH = """#!/bin/sh
echo "$@" >>"$0.log"
case "$*" in
*frozen*) while kill -0 $PPID; do sleep 0.2; done ;;
*stranger*) echo "Host key verification failed." >&2 ;;
*) echo "ssh: connect to host: No route to host" >&2 ;;
esac
exit 255
"""


@pytest.mark.slow
def test_nodes_that_do_not_answer_are_unmeasured_and_were_tried_with_the_inventorys_settings(
    tmp_path, write_site
):
    ssh = tmp_path / "ssh"
    ssh.write_text(SSH)
    ssh.chmod(0o755)
    inventory = write_site(
        "gpu_nodes:\n  hosts:\n    off.invalid: {ansible_host: elsewhere.invalid, ansible_port: 2222}\n"
        "    frozen.invalid:\n    stranger.invalid:\n    retired.invalid:\n",
        f"node_profile: rtx4090x4\nansible_ssh_executable: {ssh}\n",
    )
    (inventory / "retired.txt").write_text("retired.invalid\n")
    vaulted = VaultLib().encrypt("ansible_user: from-the-vault\n", VaultSecret(b"open"))
    (inventory / "group_vars/gpu_nodes.yml").write_bytes(vaulted)

    run = subprocess.run(
        [sys.executable, "-m", "rackwright.cli", "drift", "-i", inventory, "--json", "-J", "--timeout", "3"],
        input="open\n",
        capture_output=True,
        text=True,
        start_new_session=True,  # no terminal to ask on
    )
    assert run.returncode == 3, run.stderr
    causes = {name: each["unread"][0]["detail"] for name, each in json.loads(run.stdout)["nodes"].items()}
    assert list(causes) == ["off.invalid", "frozen.invalid", "stranger.invalid"]
    assert "--timeout" in causes["frozen.invalid"]
    assert "No route to host" in causes["off.invalid"]
    assert "check its host key" in causes["stranger.invalid"]
    tried = next(line for line in (tmp_path / "ssh.log").read_text().splitlines() if "elsewhere" in line)
    assert "Port=2222" in tried
    assert 'User="from-the-vault"' in tried
    assert "StrictHostKeyChecking" not in tried
