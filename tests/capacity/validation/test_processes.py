"""The command as a process, against a real controller and agents on the simulated driver."""

import json
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from rackwright.site.inventory import load_site
from tests.capacity.validation.gateway_mock import HashingGateway
from tests.power.rig import Rig, eventually

INVENTORY = """
all:
  vars:
    power_controller_operator_url: https://127.0.0.1:{port}
    power_groups: {{rack1: {{budget_watts: 3600, restart_stagger_seconds: 1}}}}
control: {{hosts: {{jump.invalid: }}}}
gpu_nodes:
  hosts: {{a.invalid: , b.invalid: }}
  vars:
    node_profile: rtx4090x4
    power_group: rack1
    serving_models: {{chat: {{source: example/chat, gpus: [0, 1], context_tokens: 512}}}}
"""
# The gateway's pace does not follow the cards, so only the machine's own load could move the times.
OPTIONS = (
    "--yes --json --sessions 4 --max-pause 0.2 --users-per-node 4 --warm-up-seconds 3 --step-seconds 6 "
    "--min-requests 20 --min-throughput-percent 1 --max-latency-rise-percent 10000 --ttft-slack-ms 60000 "
    "--max-gap-seconds 30 --max-cut-seconds 30 --max-expiry-seconds 30 --term-seconds 15 --drill-seconds 3"
)


@pytest.mark.exhaustive
def test_a_killed_run_ends_by_its_term_and_is_resumed_to_an_approval():
    with tempfile.TemporaryDirectory() as name, closing(Rig(folder := Path(name))) as rig:
        controller, inventory = rig.controller, folder / "hosts.yml"
        controller.serve()
        controller.certify_operator(folder / ".operator")
        inventory.write_text(INVENTORY.format(port=controller.port))
        controller.load(site := load_site([str(inventory)]))
        agents = {node: rig.agent(node) for node in site.nodes}
        for agent in agents.values():
            agent.run()
            agent.work([0, 1], 450)
        for node in agents:
            eventually(lambda node=node: controller.ask("/v1/status")["nodes"][node]["cleared"])
            controller.ask("/enroll", node=node, verdict="pass")

        def ready():
            shares = {
                node: json.loads((each.state / "share.json").read_text()) for node, each in agents.items()
            }
            return [f"{node}/0" for node, share in shares.items() if not share["stop"]]

        with HashingGateway(ready=ready, token_seconds=lambda replica: 0.05).in_a_thread() as url:
            command = [sys.executable, "-m", "rackwright.cli", "capacity", "validate", *OPTIONS.split()]
            command += ["-i", inventory, "--url", url, "--out", folder / "out"]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
                assert any(line.startswith("Cautious policy") for line in first.stderr)
                assert ready() == ["a.invalid/0"]
                first.send_signal(signal.SIGKILL)
            eventually(lambda: len(ready()) == 2)
            second = subprocess.run([*command, "--resume"], capture_output=True, text=True, check=False)

        print(second.stderr)
        evidence = json.loads(second.stdout)
        assert (second.returncode, evidence["approved_nodes"], evidence["simulated"]) == (0, 2, True)
        assert [each["kind"] for each in evidence["steps"]] == ["baseline", "cautious", "added"]
        assert evidence["drills"][0]["figures"]["silence"]["leases"] == 4
