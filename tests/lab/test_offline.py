"""A bare node that reaches no mirror goes into service from a bundle, and is later taken back online."""

import json
import platform
import re
import shutil
from pathlib import Path

import pytest
import yaml

from rackwright.bundle.installer import installer_requirements
from rackwright.lab import layout, network
from rackwright.lab.commands import run
from rackwright.lab.machine import all_machines, find_machine
from rackwright.lab.mirror import apt, content, packages
from rackwright.provision import runtime
from tests.lab.driving import CHECKOUT, Site, chat, host, lab, loaded_driver, undisturbed_marks

pytestmark = [pytest.mark.lab, pytest.mark.exhaustive]

NODE = "node06"
WEIGHTS = "/srv/models/chat"
INVENTORY = CHECKOUT / ".lab"
NODE_SETTINGS = INVENTORY / f"host_vars/{layout.host_name(NODE)}.yml"
SYSTEM_REPOSITORY = f"http://{layout.MIRROR_HOST}/system/"
site = Site(CHECKOUT)


def mirror():
    settings = yaml.safe_load((INVENTORY / "group_vars/all/lab.yml").read_text())
    return Path(settings["node_runtime_wheel_folder"]).parent


def cut_off(cut):
    """By a rule in the node's namespace, which outlasts its reboots. SSH comes from the mirror's address."""
    rule = ("to", network.address(network.HUB_NUMBER), "ipproto", "tcp", "dport", "80", "unreachable")
    ip_rule = ("ip", "-netns", network.namespace_of(NODE), "rule")
    if cut != ("unreachable" in run(*ip_rule)):
        run(*ip_rule, "add" if cut else "delete", *rule)


def apt_sources(machine):
    listing = host(machine).check_output("apt-get indextargets --no-release-info --format '$(REPO_URI)'")
    return set(listing.split())


@pytest.fixture(scope="module")
def node(demo):
    """With its model's weights on its own disk."""
    if NODE not in [machine.name for machine in all_machines()]:
        lab("add", NODE)
    NODE_SETTINGS.parent.mkdir(exist_ok=True)
    NODE_SETTINGS.write_text(
        yaml.safe_dump({"serving_models": {"chat": {"source": WEIGHTS, "gpus": [0, 1]}}})
    )
    for file in (mirror() / "hub" / content.MODEL).glob("resolve/*/*"):
        url = f"http://{layout.MIRROR_HOST}/{file.relative_to(mirror())}"
        host(NODE).check_output("curl -sf --create-dirs -o %s %s", f"{WEIGHTS}/{file.name}", url)
    cut_off(True)
    yield
    cut_off(False)


@pytest.fixture(scope="module")
def bundle(node, tmp_path_factory):
    folder = tmp_path_factory.mktemp("offline")
    return shutil.copytree(collect(folder), folder / "the stick", copy_function=shutil.copyfile)


def collect(folder):
    """On the lab's bridge, where pip reaches no index and so gets a folder in its place."""
    target = runtime.Target("3.13", platform.machine(), gpu=True)
    pins = {*runtime.requirements(target, mirror() / "wheels"), *installer_requirements(target)}
    wheels = next(iter(runtime.download(sorted(pins), target).values())).parent
    settings = {
        "bundle_platform": "debian-13",
        "bundle_architecture": platform.machine(),
        # The lab's mirror has only what its base image lacks.
        "bundle_dpkg_status": str(find_machine(NODE).base_root / "var/lib/dpkg/status"),
        "bundle_system_repositories": [{"url": SYSTEM_REPOSITORY, "key": SYSTEM_REPOSITORY + apt.PUBLIC_KEY}],
    }
    (folder / "settings.yml").write_text(yaml.safe_dump({"all": {"vars": settings}}))
    # An earlier file may have upgraded another node, whose newer driver would then be in the first bundle.
    (folder / "host_vars").mkdir(exist_ok=True)
    for other in (each for each in all_machines() if each.name != NODE):
        (folder / "host_vars" / other.host_name).write_text(f'nvidia_driver_version: "{packages.DRIVER}"\n')
    (folder / "hosts").write_text(f"{network.address(network.HUB_NUMBER)} {layout.MIRROR_HOST}\n")
    site.succeed(
        *(*network.inside(network.HUB), "unshare", "--mount"),
        *("sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', folder / "hosts"),
        *("env", "PIP_NO_INDEX=1", f"PIP_FIND_LINKS={wheels}", f"XDG_CACHE_HOME={folder}/collector"),
        *("rackwright", "bundle", folder / "collected", "-i", INVENTORY, "-i", folder / "settings.yml"),
    )
    return folder / "collected"


def play(bundle, playbook="site.yml", **variables):
    """With an empty cache and no index, so that the wheels can only come from the bundle."""
    offline = ("env", "PIP_NO_INDEX=1", "PIP_FIND_LINKS=", f"XDG_CACHE_HOME={bundle.parent}/site-cache")
    settings = json.dumps({"bundle_dir": str(bundle), **variables})
    limit = ("--limit", layout.host_name(NODE))
    return site.run(*offline, "ansible-playbook", playbook, *limit, "-e", settings)


def test_a_damaged_bundle_is_refused_before_any_change(bundle):
    package = next(bundle.glob("packages/nvidia-open_*"))
    sound = package.read_bytes()
    package.write_bytes(sound[:-1] + b"x")
    refused = play(bundle)
    package.write_bytes(sound)
    assert re.search(f"failed at check.*{package.name} has another checksum", refused.setback(NODE)), refused
    assert refused.changes == {}


def test_so_is_a_bundle_for_another_driver(bundle):
    refused = play(bundle, nvidia_driver_version="580.95.05")
    assert re.search(r"failed at check.*lacks nvidia-open 580.95.05 \(it has", refused.setback(NODE)), refused
    assert refused.changes == {}


def test_a_bare_node_that_reaches_no_mirror_goes_into_service(bundle):
    assert host(NODE).run("curl -sf %s", SYSTEM_REPOSITORY + "InRelease").rc == 7
    assert not host(NODE).exists("docker")
    served = play(bundle)
    assert (served.exit_code, served.results) == (0, {NODE: "passed"}), served
    assert loaded_driver(NODE) == packages.DRIVER
    assert chat(NODE)
    assert (
        apt_sources(NODE) == apt_sources("control") == {"mirror+file:/var/lib/rackwright-bundle/apt/mirrors/"}
    )
    assert "W:" not in host(NODE).check_output("apt-get update 2>&1")


def test_an_upgrade_installs_from_a_newer_bundle(bundle):
    with NODE_SETTINGS.open("a") as settings:
        settings.write(f'nvidia_driver_version: "{packages.NEWER_DRIVER}"\n')
    assert "lacks nvidia-open" in play(bundle, "playbooks/upgrade.yml").output
    upgraded = play(collect(bundle.parent), "playbooks/upgrade.yml")
    assert upgraded.exit_code == 0, upgraded
    assert loaded_driver(NODE) == packages.NEWER_DRIVER
    assert chat(NODE)


def test_a_second_run_sends_and_restarts_nothing(bundle):
    before = undisturbed_marks(NODE)
    again = play(bundle.parent / "collected")
    assert again.exit_code == 0, again
    results = re.findall(r"^TASK \[rackwright.fleet.bundle : .*\n(\w+):", again.output, re.MULTILINE)
    assert set(results) == {"included", "ok"}, again
    assert undisturbed_marks(NODE) == before


def test_with_the_stick_gone_a_node_in_service_still_gets_its_limits(bundle):
    refused = play(bundle.with_name("gone"))
    assert re.search("failed at provision.*no such folder", refused.setback(NODE)), refused
    assert "TASK [rackwright.fleet.power_agent" in refused.output
    assert chat(NODE)


def test_rackwright_installs_from_it_with_no_pip_and_no_index(bundle):
    for name in ("install.sh", "SHA256SUMS", *(f"wheels/{each.name}" for each in bundle.glob("wheels/*"))):
        send = 'rackwright lab ssh "$0" -- "mkdir -p bundle/wheels && cat >bundle/$1" <"$2"'
        site.succeed("sh", "-c", send, NODE, name, bundle / name)
    steps = (
        "sh bundle/install.sh own && . own/bin/activate && rackwright init site && cd site",
        "ansible-playbook site.yml --syntax-check && rackwright check",
    )
    assert "node10.example.invalid" in lab("ssh", NODE, "--", " && ".join(steps)).output


def test_without_the_setting_the_machines_are_online_again(bundle):
    cut_off(False)
    online = site.play(only=[NODE])
    assert (online.exit_code, online.results) == (0, {NODE: "passed"}), online
    assert SYSTEM_REPOSITORY in apt_sources(NODE) & apt_sources("control")
    assert host("control").service("rackwright-bundle").is_running  # for the nodes outside --limit
    host(NODE).check_output("apt-get update --error-on=any")


def test_the_node_leaves_the_fleet_as_it_was(node):
    site.succeed("ansible-playbook", "playbooks/retire.yml", "-e", f"retire_nodes={layout.host_name(NODE)}")
    lab("power", "off", NODE)
    host("control").check_output("systemctl disable --now --no-reload rackwright-bundle")
    assert NODE not in site.members()
    hosts = INVENTORY / "hosts.yml"
    hosts.write_text(re.sub(rf"(?m)^ +{NODE}\..*\n", "", hosts.read_text()))
    NODE_SETTINGS.unlink()
