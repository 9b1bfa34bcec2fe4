"""That a bundle has whatever a role installs, and that the check stage sees when it has not."""

import re
from datetime import date

import pytest
from ansible.parsing.dataloader import DataLoader

from qual.errors import InputError
from rackwright.bundle.coverage import mismatch
from rackwright.bundle.manifest import File, Image, Manifest, Stock
from rackwright.bundle.needs import bare_machine, needs_of
from rackwright.collection import collection_root
from rackwright.provision.state import Package
from rackwright.role_variables import RoleVariables, load_our_filters
from rackwright.site.inventory import read_inventory
from tests.bundle.sources import write_site

NODE = "node01.example.invalid"
EVERYTHING = {
    "cuda_toolkit_version": "13.1",
    "slurm_enabled": True,
    "nas_mounts_shares": {"/data": "nas.example.invalid:/data"},
    "serving_models": {"chat": {"source": "nas.example.invalid:/models/chat"}},
}
# The roles `packages` and `docker` do these for the others, which ask by the variables below.
OWN_DOWNLOADS = re.compile(r"builtin\.(apt\w*|package|pip|get_url|git|deb822\w*)$|fleet\.(packages|image)$")
ASKING = ("packages_wanted", "packages_repository", "docker_image")


def variables_of(tmp_path, machine_changes=(), **settings):
    load_our_filters()
    hostvars = read_inventory([write_site(tmp_path / "site", settings)]).hostvars
    machine = bare_machine(hostvars, NODE).model_copy(update=dict(machine_changes))
    return RoleVariables(hostvars, NODE, machine)


def entries(value):
    if isinstance(value, dict):
        yield from value.items()
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from entries(inner)


def role_entries():
    files = [
        file
        for file in sorted(collection_root().glob("roles/*/[thv]*/*.yml"))  # tasks, handlers and vars
        if file.parts[-3] != "packages" and file.parts[-3:] != ("docker", "tasks", "image.yml")
    ]
    for file in [*files, *collection_root().glob("playbooks/*.yml")]:
        for key, value in entries(DataLoader().load_from_file(str(file), trusted_as_template=True)):
            yield "/".join(file.parts[-3:]), str(key), value


def not_collected(variables, asked):
    machines = [needs_of(variables, duty) for duty in ("node", "control")]
    parts = [part for needs in machines for part in needs.parts]
    collected = {name for part in parts for name in (*part.packages, *part.images)}
    collected |= {part.repository.url for part in parts if part.repository}
    engine = variables.read("serving_vllm_image")
    lacking = []
    for place, key, template in asked:
        value = variables.with_more(asked=template, serving_image=engine).read("asked")
        names = [value] if key == "docker_image" else [value["url"]] if isinstance(value, dict) else value
        lacking += [f"{place}: {name}" for name in names if name not in collected]
    return lacking


@pytest.mark.parametrize("platform", ["ubuntu-24.04", "debian-13"])
def test_whatever_a_role_asks_for_is_collected(tmp_path, platform):
    """If not, add it to the parts in roles/bundle/vars/main.yml."""
    variables = variables_of(tmp_path, bundle_platform=platform, **EVERYTHING)
    asked = [entry for entry in role_entries() if entry[1] in ASKING]
    assert len(asked) > 15
    asked.append(("new role", "packages_wanted", ["fio", "htop"]))
    assert not_collected(variables, asked) == ["new role: htop"]


def test_no_role_installs_by_other_ways():
    found = [(place, key, value) for place, key, value in role_entries() if OWN_DOWNLOADS.search(key)]
    assert [(place, key) for place, key, value in found if "builtin" in key or "install" in value] == []


def test_what_is_turned_off_is_not_collected(orders):
    (order,) = orders(monitoring_enabled="no", qualify_network=False).values()
    everything = " ".join(package for needs in order.machines for package in needs.packages)
    assert re.findall("prometheus|grafana|iperf3|nfs|cuda-toolkit", everything) == []


@pytest.mark.parametrize("enabled", [True, False])
def test_slurm_on_one_node_brings_the_control_hosts_part(orders, enabled):
    (order,) = orders({"node02": {"slurm_enabled": enabled}}).values()
    assert any("slurmctld" in needs.packages for needs in order.machines) == enabled


def test_each_kind_of_machine_gets_its_own_and_each_node_its_versions(orders):
    own = {
        "control": {"bundle_platform": "debian-13"},
        "node01": {"bundle_architecture": "aarch64", "system_kernel_version": "6.8.0-94-generic"},
        "node02": {"nvidia_driver_version": 595.84, "qualify_nccl": True},
    }
    by_kind = orders(own, nvidia_driver_repository="https://mirror.invalid/{{ site_architecture.nvidia }}/")
    (arm,), (other,), (control,) = (order.machines for order in by_kind.values())
    assert list(by_kind) == ["ubuntu-24.04 on aarch64", "ubuntu-24.04 on x86_64", "debian-13 on x86_64"]
    assert "https://mirror.invalid/sbsa/" in [part.repository.url for part in arm.parts if part.repository]
    assert "linux-modules-extra-6.8.0-94-generic" in arm.packages
    assert (arm.versions, other.versions) == ({"nvidia-open": "590.48.01"}, {"nvidia-open": "595.84"})
    assert ["nccl" in " ".join(needs.wheels) for needs in (arm, other)] == [False, True]
    assert (control.python.python, control.images, "prometheus" in control.packages) == ("3.13", [], True)


def test_the_archive_is_this_machines_mirror_or_must_be_named(orders, monkeypatch):
    monkeypatch.setattr(
        "rackwright.bundle.collect.mirrors_of_this_machine", lambda: {"Ubuntu": "http://near.invalid/"}
    )
    (order,) = orders(bundle_system_repositories=[]).values()
    assert order.system.repositories[0].url == "http://near.invalid/ noble main restricted universe"
    with pytest.raises(InputError, match=r"no mirror of Debian.*set bundle_system_repositories"):
        orders(bundle_system_repositories=[], bundle_platform="debian-13")


def manifest_for(needs):
    file = "packages/any"
    packages = [f"{name}={needs.versions.get(name, '1')}-1" for name in needs.packages if "=" not in name]
    stock = Stock(
        repositories=[],
        index=file,
        packages=dict.fromkeys([*packages, *(name for name in needs.packages if "=" in name)], file),
        wheels=dict.fromkeys(needs.wheels, file),
        images=dict.fromkeys(needs.images, Image(source_sha256="", config=[file], layers=[])),
    )
    files = {file: File(size_bytes=0, sha256="")}
    return Manifest(release="1.0", collected_on=date.min, stocks={needs.kind: stock}, files=files)


@pytest.mark.parametrize(
    ("settings", "machine", "words"),
    [
        ({}, {}, None),
        ({"nvidia_driver_version": "590.48"}, {}, "lacks nvidia-open 590.48 (it has 590.48.01-1)"),
        (
            {"container_toolkit_version": "1.21.0-1"},
            {},
            "nvidia-container-toolkit 1.21.0-1 (it has 1.20.0-1)",
        ),
        ({"serving_vllm_image": "vllm:next"}, {}, "lacks vllm:next"),
        ({"serving_vllm_image": "vllm:next"}, {"images": ["vllm:next"]}, None),
        ({"qualify_nccl": True}, {}, "lacks nvidia-nccl-cu13=="),
        ({"cuda_toolkit_version": "13.1"}, {}, "lacks cuda-toolkit-13-1"),
        ({}, {"platform": "debian-13"}, "Set bundle_platform: debian-13"),
        ({}, {"architecture": "aarch64"}, "is for ubuntu-24.04 on x86_64, not ubuntu-24.04 on aarch64"),
        ({}, {"running_kernel": "6.8.0-31-generic"}, "Add linux-headers-6.8.0-31-generic to bundle_extra"),
        ({}, {"packages": {"chrony": Package(version="4")}}, None),
    ],
)
def test_a_bundle_for_something_else_is_refused(tmp_path, settings, machine, words):
    manifest = manifest_for(needs_of(variables_of(tmp_path), "node"))
    variables = variables_of(tmp_path, machine, **settings)
    cause = mismatch(manifest, "1.0", needs_of(variables, "node"), variables.machine)
    assert (words in cause) if words else (cause is None), cause


def test_so_is_one_of_another_release(tmp_path):
    variables = variables_of(tmp_path)
    needs = needs_of(variables, "node")
    assert "Rackwright 1.0, and this is 1.1" in mismatch(manifest_for(needs), "1.1", needs, variables.machine)
