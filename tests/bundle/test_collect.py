"""`rackwright bundle` with the real apt and skopeo, against repositories and a registry on loopback."""

import json
import re
import shutil

import pytest

from rackwright.bundle.folder import opened
from rackwright.bundle.manifest import read_manifest
from tests.bundle.sources import LOGIN, output_of, write_site

pytestmark = pytest.mark.slow

KIND = "debian-13 on x86_64"
PASSWORD = LOGIN.partition(":")[2]


@pytest.fixture
def collect(internet, rackwright_bundle, tmp_path):
    def run(folder, *options, **settings):
        site = write_site(tmp_path / "site", internet.settings() | settings)
        answer = rackwright_bundle(folder, "-i", site, *options)
        assert PASSWORD not in answer.out + answer.err
        return answer

    yield run
    internet.broken.clear()


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_it_holds_the_pinned_driver_and_all_that_it_depends_on(bundle):
    packages = read_manifest(bundle).stocks[KIND].packages
    assert {"nvidia-open=590.48.01-1", "dkms=3.0", "g++=4:14.2~rc1+b1", "libc6=1"} <= packages.keys()
    assert [each for each in packages if re.search("595|unasked|musl", each)] == []


def test_it_holds_what_a_stock_system_has_too(bundle):
    assert "openssh-server=1" in read_manifest(bundle).stocks[KIND].packages


def test_no_login_is_stored(bundle):
    assert any("/private/" in each for each in read_manifest(bundle).stocks[KIND].repositories)
    assert [path for path in files_in(bundle) if PASSWORD.encode() in path.read_bytes()] == []


def test_it_fits_on_fat_and_checks_without_rackwright(bundle):
    names = [str(path.relative_to(bundle)) for path in files_in(bundle)]
    assert [name for name in names if re.search(r'[<>:"\\|?*%]|\.$', name)] == []
    assert len({name.lower() for name in names}) == len(names)
    assert max(path.stat().st_size for path in files_in(bundle / "images")) == 2048
    assert output_of("sha256sum", "--check", "SHA256SUMS", cwd=bundle).count(": OK") == len(names) - 1


def test_an_update_fetches_only_what_differs_and_drops_what_is_not_needed(bundle, collect, internet):
    answer = collect(bundle, "--json", nvidia_driver_version="595.84", bundle_extra_packages=["site-tool"])
    assert answer.exit_code == 0, answer.err
    assert "weights of Qwen/" in json.loads(answer.out)["warnings"][0]
    fetched = sorted(re.findall(r"([\w-]+)_", path)[0].partition("_")[0] for path in internet.fetched(".deb"))
    assert fetched == ["libnvidia-compute", "nvidia-open", "nvidia-persistenced", "site-tool"]
    assert internet.fetched("/blobs/") == []
    assert list(bundle.glob("packages/*590*_*")) == []  # the hash at the end may hold any digits


def test_an_interrupted_collection_is_no_bundle_and_resumes(collect, internet, rackwright_bundle, tmp_path):
    folder = tmp_path / "bundle"
    internet.broken = {"exporter/blobs"}
    stopped = collect(folder)
    assert (stopped.exit_code, "exporter:v1 could not be fetched" in stopped.err) == (3, True)
    assert "did not finish" in rackwright_bundle(folder, "--verify").err

    internet.broken.clear()
    internet.requests.clear()
    assert collect(folder).exit_code == 0
    assert internet.fetched(".deb") == []
    assert len(internet.fetched("engine/blobs")) <= 1  # skopeo always reads the image's settings
    assert rackwright_bundle(folder, "--verify").exit_code == 0


@pytest.mark.exhaustive
def test_collecting_again_mends_a_damaged_bundle(bundle, collect, internet, rackwright_bundle):
    for pattern in ("packages/dkms*", "images/*", "wheels/numpy*"):
        next(bundle.glob(pattern)).write_text("rot")
    assert collect(bundle).exit_code == 0
    assert len(internet.fetched(".deb")) == 1
    assert rackwright_bundle(bundle, "--verify").exit_code == 0


def test_a_repository_that_its_key_did_not_sign_is_refused(collect, internet, tmp_path):
    answer = collect(
        tmp_path / "bundle", nvidia_driver_repository_key=str(internet.folder / "system/key.asc")
    )
    assert (answer.exit_code, "signature" in answer.err, "/private" in answer.err) == (3, True, True)
    assert files_in(tmp_path / "bundle") == []


def test_a_package_that_differs_from_the_signed_index_stays_out(bundle, collect, internet):
    before, package = read_manifest(bundle), next(internet.folder.glob("system/site-tool*"))
    good = package.read_bytes()
    package.write_bytes(good[:-1] + b"x")
    answer = collect(bundle, bundle_extra_packages=["site-tool"])
    package.write_bytes(good)
    assert (answer.exit_code, "could not fetch site-tool" in answer.err) == (3, True)
    assert list(bundle.glob("packages/site-tool*")) == []
    assert read_manifest(bundle) == before


@pytest.mark.parametrize(
    ("settings", "exit_code", "words"),
    [
        ({"nvidia_driver_version": "580.1"}, 2, "for nvidia-open it offers 595.84-1, not 580.1"),
        pytest.param(
            {"bundle_extra_packages": ["absent"]},
            2,
            "Unable to locate package absent",
            marks=pytest.mark.exhaustive,
        ),
        ({"nvidia_driver_repository_key": "{{ nvidia_driver_repository }}absent"}, 3, "404"),
        ({"bundle_platform": "fedora"}, 2, "Set it to ubuntu-24.04 or debian-13"),
        ({"bundle_extra_packages": "htop"}, 2, "bundle_extra_packages: Input should be a valid list"),
        ({"bundle_system_repositories": [{"url": "nowhere"}]}, 2, "bundle_system_repositories[0][url]"),
        ({"bundle_dpkg_status": "/absent"}, 2, "Name a copy of a node's"),
        ({"serving_vllm_image": f"vllm@sha256:{'0' * 64}"}, 2, "Name it by a tag"),
        ({"grafana_version": "{{ nothing }}"}, 2, "'nothing' is undefined"),
    ],
)
def test_bad_settings_are_named(collect, tmp_path, settings, exit_code, words):
    answer = collect(tmp_path / "bundle", **settings)
    assert (answer.exit_code, words in answer.err) == (exit_code, True), answer.err


@pytest.mark.exhaustive
def test_an_image_for_another_architecture_is_refused(bundle, collect, internet):
    internet.push("engine:arm", b"arm", architecture="arm64")
    answer = collect(bundle, serving_vllm_image=f"{internet.host}/engine:arm")
    assert (answer.exit_code, "built for arm64, not amd64" in answer.err) == (2, True)


@pytest.mark.exhaustive
def test_what_the_nodes_image_has_is_left_out(bundle, collect, tmp_path):
    (tmp_path / "status").write_text(
        "Package: libc6\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n"
    )
    assert collect(bundle, bundle_dpkg_status=str(tmp_path / "status")).exit_code == 0
    packages = read_manifest(bundle).stocks[KIND].packages
    assert ("dkms=3.0" in packages, "libc6=1" in packages) == (True, False)


def test_someones_own_folder_is_left_alone(collect, tmp_path):
    (tmp_path / "mine/images").mkdir(parents=True)
    (tmp_path / "mine/images/cat.jpg").write_text("cat")
    answer = collect(tmp_path / "mine")
    assert (answer.exit_code, "holds other files" in answer.err) == (2, True)
    assert files_in(tmp_path / "mine") == [tmp_path / "mine/images/cat.jpg"]


def test_two_collections_do_not_share_a_folder(collect, tmp_path):
    with opened(tmp_path / "bundle"):
        assert "another collection" in collect(tmp_path / "bundle").err


def test_a_missing_tool_is_named(collect, monkeypatch, tmp_path):
    (tmp_path / "apt-get").symlink_to(shutil.which("apt-get"))
    monkeypatch.setenv("PATH", str(tmp_path))
    answer = collect(tmp_path / "bundle")
    assert (answer.exit_code, "apt-get install skopeo" in answer.err) == (3, True)
