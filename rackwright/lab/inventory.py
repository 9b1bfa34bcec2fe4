"""The lab's inventory. It differs from a real one only by settings that every site has."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from rackwright.lab import layout
from rackwright.lab.commands import write
from rackwright.lab.machine import Machine
from rackwright.lab.mirror import apt, content, images
from rackwright.lab.simulator.environment import SMALL_SIZES

_PHASES = ("L1", "L2", "L3")

_HOSTS = f"""\
# The lab. `rackwright lab add NAME` boots one more machine and adds its line at the end.
control:
  hosts:
    {layout.host_name(layout.CONTROL)}:

gpu_nodes:
  vars:
    node_profile: rtx4090x4
    power_group: rack1
  hosts:
"""

_POWER = """\
# Three phases of 32 A. Lower `amps` to 16 and add a fourth node to see everyone's share drop.
power_circuits:
  L1: {volts: 230, amps: 32}
  L2: {volts: 230, amps: 32}
  L3: {volts: 230, amps: 32}

power_groups:
  rack1: {budget_watts: 17000, restart_stagger_seconds: 1}
"""

_SERVING = f"""\
# Each node runs one replica of a stand-in. `rackwright fit` and docs/reference/serving.md have the real ones.
serving_models:
  chat: {{source: {content.MODEL}, gpus: [0, 1]}}

# On the control host's loopback. Nothing listens there until you start something.
monitoring_receiver: http://127.0.0.1:9095/alerts?token=lab-receiver-secret
"""


def create(folder: Path, mirror: Path, loopback_ports: Mapping[int, int]) -> None:
    write(folder / "hosts.yml", _HOSTS)
    write(folder / "group_vars/all/power.yml", _POWER)
    write(folder / "group_vars/all/serving.yml", _SERVING)
    write(
        folder / "group_vars/all/lab.yml", yaml.safe_dump(_settings(mirror, loopback_ports), sort_keys=False)
    )


def add_node(folder: Path, machine: Machine, position: int) -> None:
    feeds = ", ".join(f"{supply}: {_PHASES[(position + step) % 3]}" for step, supply in enumerate("AB"))
    hardware = machine.arrival.hardware
    profile = (
        f", node_profile: {hardware.profile}"
        if hardware and hardware.profile not in (None, "rtx4090x4")
        else ""
    )
    with (folder / "hosts.yml").open("a") as hosts:
        hosts.write(f"    {machine.host_name}: {{power_feeds: {{{feeds}}}{profile}}}\n")


def _settings(mirror: Path, loopback_ports: Mapping[int, int]) -> dict[str, Any]:
    url = f"http://{layout.MIRROR_HOST}"
    return {
        "ansible_ssh_common_args": f"-F {layout.SSH_CONFIG}",
        "ansible_python_interpreter": "/usr/bin/python3",
        "site_host_root": layout.HOST_ROOT,
        # The machines are Debian with Ubuntu's kernel packages, so they take Ubuntu's kernel settings.
        "system_kernel_line": "6.8",
        "system_kernel_packages": ["linux-generic"],
        "nvidia_driver_repository": f"{url}/cuda/",
        "nvidia_driver_repository_key": f"{url}/cuda/{apt.PUBLIC_KEY}",
        "container_toolkit_repository": f"{url}/toolkit/",
        "container_toolkit_repository_key": f"{url}/toolkit/{apt.PUBLIC_KEY}",
        "docker_daemon_options": {"insecure-registries": [layout.MIRROR_HOST]},
        "serving_vllm_image": f"{layout.MIRROR_HOST}/{images.VLLM_IMAGE}",
        "serving_llama_cpp_image": f"{layout.MIRROR_HOST}/{images.LLAMA_CPP_IMAGE}",
        "serving_hub_endpoint": f"{url}/hub",
        # The lab's hub asks for none. It is set so that the tests can see that it shows nowhere.
        "serving_hub_token": f"hf_{secrets.token_hex(17)}",
        "grafana_repository": f"{url}/grafana/",
        "grafana_repository_key": f"{url}/grafana/{apt.PUBLIC_KEY}",
        "monitoring_interval_seconds": 5,
        "dcgm_exporter_image": f"{layout.MIRROR_HOST}/{images.DCGM_EXPORTER_IMAGE}",
        "node_runtime_wheel_folder": str(mirror / "wheels"),
        "qualify_scratch": "/var/tmp",
        "qualify_environment": dict(SMALL_SIZES),
        "ship_soak_hours": 0.002,
        "slurm_cgroups": False,  # the host may have v1 mounted too
        "power_controller_port": layout.CONTROLLER_PORT,
        "power_controller_operator_url": f"https://127.0.0.1:{loopback_ports[layout.CONTROLLER_PORT]}",
        "gateway_port": layout.GATEWAY_PORT,
        "gateway_url": f"https://127.0.0.1:{loopback_ports[layout.GATEWAY_PORT]}",
    }
