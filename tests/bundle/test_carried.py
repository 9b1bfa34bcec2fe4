"""A bundle after its journey: checked, copied to the control host, and fetched from there."""

import gzip
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import urllib.request
import zipfile

import pytest

from qual.errors import RackwrightError
from rackwright.bundle.collect import collect
from rackwright.bundle.delivery import batches, delivery, described, served_sizes_bytes
from rackwright.bundle.installer import installer_requirements, own_wheel
from rackwright.bundle.machine import store
from rackwright.bundle.machine.download import DeliveryError, chunks
from rackwright.bundle.machine.image import archive, tagged
from rackwright.bundle.machine.sources import SWITCH, source_files
from rackwright.bundle.manifest import read_manifest
from rackwright.bundle.verify import sound_manifest
from rackwright.collection import collection_root
from rackwright.provision import runtime
from tests.bundle.sources import digest, output_of

pytestmark = pytest.mark.slow

KIND = "debian-13 on x86_64"


def flip_a_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_copy_is_sound_whatever_a_desktop_has_added(bundle, rackwright_bundle):
    for name in (".DS_Store", "wheels/._numpy.whl", "images/Thumbs.db"):
        (bundle / name).write_text("litter")
    answer = rackwright_bundle(bundle, "--verify", "--json")
    assert (answer.exit_code, json.loads(answer.out)["faults"]) == (0, {})
    assert json.loads(answer.out)["sha256"] in output_of("sha256sum", bundle / "bundle.json")


@pytest.mark.parametrize(
    ("damage", "exit_code", "words"),
    [
        (lambda folder: flip_a_bit(next(folder.glob("packages/dkms*"))), 1, "deb has another checksum"),
        (lambda folder: next(folder.glob("images/*.001")).write_text(""), 1, ".001 has 0 of 2048 bytes"),
        (lambda folder: shutil.rmtree(folder / "wheels"), 1, "whl is missing"),
        (lambda folder: (folder / "bundle.json").unlink(), 1, "bundle.json is missing"),
        (lambda folder: (folder / "bundle.json").write_bytes(b"\xff\0"), 1, "bundle.json is damaged"),
        (lambda folder: replace_in(folder / "bundle.json", "dkms=3", "dkms=4"), 1, "bundle.json is damaged"),
        (
            lambda folder: replace_in(folder / "bundle.json", '"packages/', '"../'),
            1,
            "bundle.json is damaged",
        ),
        (lambda folder: replace_in(folder / "bundle.json", '"format": 1', '"format": 2'), 2, "a later"),
        (shutil.rmtree, 2, "no such folder"),
    ],
)
def test_damage_is_named(bundle, rackwright_bundle, damage, exit_code, words):
    sound_manifest(bundle)  # which the check stage remembers
    damage(bundle)
    answer = rackwright_bundle(bundle, "--verify")
    assert (answer.exit_code, words in answer.out + answer.err) == (exit_code, True), answer
    with pytest.raises(RackwrightError, match=words):
        sound_manifest(bundle)


def test_the_check_stage_reads_an_untouched_bundle_once(bundle, monkeypatch):
    sound_manifest(bundle)
    monkeypatch.delattr("rackwright.bundle.verify.faults_in")
    assert sound_manifest(bundle) == read_manifest(bundle)


def send(bundle, copy, arrivals):
    manifest = read_manifest(bundle)
    names = store.absent(copy, served_sizes_bytes(manifest))
    for name in names:
        shutil.copy(bundle / name, arrivals)
    store.take_in(copy, arrivals, described(manifest, names))
    return names


def test_the_control_host_takes_only_sound_files_and_resumes(bundle, tmp_path):
    last = bundle / list(served_sizes_bytes(read_manifest(bundle)))[-1]
    flip_a_bit(last)
    with pytest.raises(DeliveryError, match="reached the control host damaged"):
        send(bundle, tmp_path / "store", tmp_path)
    flip_a_bit(last)
    assert send(bundle, tmp_path / "store", tmp_path) == [str(last.relative_to(bundle))]


def test_the_control_hosts_disk_is_not_filled(tmp_path):
    with pytest.raises(DeliveryError, match="Make room"):
        store.require_room(tmp_path / "new/store", shutil.disk_usage(tmp_path).total)


def test_batches_hold_a_gibibyte_or_one_file():
    sizes_bytes = {"a": 3 << 30, "b": 1 << 29, "c": 1 << 29, "d": 1}
    assert list(batches(sizes_bytes)) == [["a"], ["b", "c"], ["d"]]


@pytest.fixture
def served(bundle):
    """What a node is told, with the role's server running."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = collection_root() / "roles/bundle/files/serve.py"
    with subprocess.Popen([sys.executable, "-I", program, bundle, str(port), "127.0.0.1"]) as server:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.01)
        yield delivery(bundle, read_manifest(bundle), KIND, f"http://127.0.0.1:{port}")
        server.kill()


def test_the_server_shows_nothing_but_the_files(served):
    for path in ("/packages/", "/bundle.json", "/packages/../bundle.json", "/images/absent"):
        with pytest.raises(OSError, match="404"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(served["index"]["url"] + path)


def test_the_server_outlives_a_store_that_is_filled_anew(bundle, served):
    shutil.copytree(bundle.rename(bundle.with_name("old")), bundle)
    shutil.rmtree(bundle.with_name("old"))
    assert b"Package: dkms" in b"".join(chunks(served["index"]["url"], served["index"]["file"]))


class Node:
    """Apt under a root of its own, whose only source is unreachable."""

    def __init__(self, root):
        self.root = root
        for folder in (
            "var/lib/apt/lists/partial",
            "var/cache/apt/archives/partial",
            "etc/apt/preferences.d",
        ):
            (root / folder).mkdir(parents=True)
        settings = f'Dir "{root}"; Dir::State::status "/dev/null"; APT::Sandbox::User root;'
        self.write({root / "apt.conf": settings, root / "etc/apt/sources.list": "deb file:/unreachable /\n"})

    def write(self, files):
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def use(self, url, index):
        self.write(source_files(self.root, url, index, fetch=True))
        assert self.apt_get("update", "--error-on=any") == (0, "")

    def apt_get(self, *arguments):
        environment = os.environ | {"APT_CONFIG": str(self.root / "apt.conf"), "LC_ALL": "C"}
        result = subprocess.run(["apt-get", *arguments], env=environment, cwd=self.root, capture_output=True)
        return result.returncode, result.stderr.decode()


def test_apt_sees_only_the_bundle_and_holds_each_package_to_its_index(bundle, served, tmp_path):
    node = Node(tmp_path / "node")
    node.use(served["index"]["url"], served["index"]["file"])
    assert node.apt_get("install", "--download-only", "--yes", "nvidia-open") == (0, "")
    assert len(list(node.root.glob("var/cache/apt/archives/*.deb"))) == 5
    flip_a_bit(next(bundle.glob("packages/fio*")))
    assert "Hash Sum mismatch" in node.apt_get("download", "fio")[1]
    (node.root / SWITCH).unlink()
    assert "/unreachable" in node.apt_get("update")[1]


@pytest.mark.exhaustive
def test_the_driver_of_the_bundle_before_stays_on_offer(bundle, served, internet, orders, tmp_path):
    node, url, newer = Node(tmp_path / "node"), served["index"]["url"], tmp_path / "newer"
    node.use(url, served["index"]["file"])
    shutil.copytree(bundle, newer)
    manifest = collect(newer, orders(**internet.settings(), nvidia_driver_version="595.84"), print)
    assert list(newer.glob("packages/*590*_*")) == []  # the hash at the end may hold any digits
    send(newer, bundle, tmp_path)
    node.use(url, delivery(newer, manifest, KIND, url)["index"]["file"])
    assert node.apt_get("download", "nvidia-open=590.48.01-1", "libnvidia-compute=595.84-1") == (0, "")


def test_an_image_arrives_as_the_registry_had_it(served, internet):
    name = f"{internet.host}/engine:v1"
    with tarfile.open(fileobj=io.BytesIO(b"".join(archive(image=name, **served["images"][name])))) as tar:
        (entry,) = json.load(tar.extractfile("manifest.json"))
        layers = [gzip.decompress(tar.extractfile(layer).read()) for layer in entry["Layers"]]
        settings = json.load(tar.extractfile(entry["Config"]))
    assert (entry["RepoTags"], settings["config"]["Entrypoint"]) == ([name], ["/own"])
    assert list(map(digest, layers)) == settings["rootfs"]["diff_ids"]
    assert tagged("registry.invalid:5000/engine") == "registry.invalid:5000/engine:latest"


def test_a_damaged_image_never_gets_its_manifest(bundle, served, internet):
    name, sent = f"{internet.host}/engine:v1", io.BytesIO()
    flip_a_bit(bundle / served["images"][name]["layers"][-1][-1]["name"])
    with pytest.raises(DeliveryError, match="arrived damaged"):
        sent.writelines(archive(image=name, **served["images"][name]))
    assert b"RepoTags" not in sent.getvalue()


def test_the_nodes_libraries_come_from_it_and_keep_their_name(bundle, monkeypatch, tmp_path):
    target = runtime.Target("3.13", "x86_64", gpu=True)
    online = runtime.libraries_archive(target)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delattr(runtime, "download")
    wheels = {pin: bundle / name for pin, name in read_manifest(bundle).stocks[KIND].wheels.items()}
    assert runtime.libraries_archive(target, bundled=wheels).name == online.name


def test_rackwrights_own_wheel_holds_the_collection_and_its_needs_are_pinned():
    with zipfile.ZipFile(io.BytesIO(own_wheel()[1])) as wheel:
        names = set(wheel.namelist())
    assert {"ansible_collections/rackwright/fleet/roles/bundle/files/serve.py", "qual/cli.py"} <= names
    pins = dict(
        pin.split("==") for pin in installer_requirements(runtime.Target("3.12", "x86_64", gpu=False))
    )
    assert {"ansible-core", "resolvelib", "pip"} <= pins.keys()
    assert pins.items() <= runtime.pinned_versions().items()
