"""`rackwright drift` and `discover` on the demo's fleet."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from qual.measurements import Measurements
from qual.verdicts import judge
from rackwright.lab import layout
from rackwright.site.inventory import load_site
from tests.lab.driving import CHECKOUT, Site, cards, host

pytestmark = [pytest.mark.lab, pytest.mark.usefixtures("demo")]

NODE = layout.host_name("node03")
PIN = "/etc/apt/preferences.d/rackwright-nvidia-driver.pref"
PASS = "/var/lib/rackwright/qualification/passed.json"
OTHER_CARD = "GPU-00000000-0000-0000-0000-000000000000"


def rackwright(*arguments, folder=CHECKOUT):
    command = [Site(folder).programs / "rackwright", *arguments]
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def drift(*arguments):
    run = rackwright("drift", "--json", *arguments)
    assert run.stdout, run.stderr
    return run.returncode, json.loads(run.stdout)["nodes"]


def by_hand(undo, node):
    def change(command, back):
        node.check_output(command)
        undo.callback(node.check_output, back)

    def edit(path, expression):
        kept = f"/run/kept-{Path(path).name}"
        change(f"cp -p {path} {kept} && sed -i '{expression}' {path}", f"mv {kept} {path}")

    limit_watts = round(cards("node03")[1].limit_watts)
    change("apt-mark unhold libnvidia-compute", "apt-mark hold libnvidia-compute")
    edit(PIN, "s/1001/100/")
    uuid = node.check_output("nvidia-smi -i 2 --query-gpu=uuid --format=csv,noheader")
    edit(PASS, f"s/{uuid}/{OTHER_CARD}/")  # a real swap would cost a reboot and a burn
    change("systemctl stop rackwright-agent", "systemctl start rackwright-agent")
    change("nvidia-smi -i 1 -pl 480", f"nvidia-smi -i 1 -pl {limit_watts}")
    change("nvidia-smi -i 3 -pm 0", "nvidia-smi -i 3 -pm 1")


def test_changes_made_by_hand_show_and_a_clean_node_shows_none():
    with ExitStack() as undo:
        by_hand(undo, host("node03"))
        exit_code, nodes = drift("--limit", f"{layout.host_name('node01')},{NODE}")
    found = {each["topic"]: each for each in nodes[NODE]["differences"]}
    assert (exit_code, set(found)) == (1, {"holds", "pin", "agent", "limit", "persistence", "gpu swapped"})
    assert found["holds"]["found"] == "not held: libnvidia-compute"
    assert found["pin"]["found"] == "Pin-Priority: 100"
    assert found["limit"]["found"] == "480 W on GPU 1"
    assert found["persistence"]["found"] == "off on GPU 3"
    assert found["gpu swapped"]["expected"] == f"GPU 2 (0000:41:00.0): {OTHER_CARD}"
    assert {each["cure"] for each in found.values()} == {f"ansible-playbook site.yml --limit {NODE}"}
    assert nodes[layout.host_name("node01")]["result"] == "same"

    exit_code, nodes = drift("--limit", "node01*,node02*,node03*")
    assert (exit_code, [each["result"] for each in nodes.values()]) == (0, ["same"] * 3), nodes


def test_a_draft_passes_check_and_the_nodes_own_measurements_pass_against_it(tmp_path):
    """One node has a working sudo, and the other none. The site's rtx4090x4 fits neither."""
    other = layout.host_name("node01")
    inventory = tmp_path / "inventory"
    (inventory / "group_vars/all").mkdir(parents=True)
    (inventory / "host_vars").mkdir()
    reference = load_site([str(CHECKOUT / ".lab")]).nodes[NODE].profile.model_dump(mode="json")
    own_profiles = {"rtx4090x4": reference | {"memory": {"gib": 1024}}}
    for name in ("lab.yml", "power.yml"):
        (inventory / "group_vars/all" / name).write_text(
            (CHECKOUT / ".lab/group_vars/all" / name).read_text()
        )
    (inventory / "group_vars/all/profiles.yml").write_text(yaml.safe_dump({"node_profiles": own_profiles}))
    (inventory / f"host_vars/{other}.yml").write_text("ansible_become_exe: /bin/false\n")
    (inventory / "hosts.yml").write_text(f"control: {{hosts: {{{layout.host_name('control')}: }}}}\n")

    run = rackwright("discover", "-i", "inventory", f"{layout.LOGIN}@{NODE}", other, folder=tmp_path)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("Without root") == 1
    assert run.stdout.count("FILL IN power_feeds") == 2
    _, profiles, hosts = run.stdout.split("---\n")
    (inventory / "group_vars/all/profiles.yml").write_text(profiles)
    (inventory / "nodes.yml").write_text(hosts)
    line = yaml.safe_load(hosts)["gpu_nodes"]["hosts"][NODE]
    assert (line["nvidia_driver_version"], line["system_kernel_line"]) == ("590.48.01", "6.8")

    drafted = load_site([str(inventory)]).nodes[NODE]
    assert (drafted.profile_name, drafted.profile.memory.gib) == ("rtx4090x4_1", 512)
    seen = Site(CHECKOUT).report("node03")["measurements"]
    seen["settings"]["profile"] = drafted.profile.model_dump(mode="json")
    assert judge(Measurements.model_validate(seen)).verdict in ("pass", "warn")
