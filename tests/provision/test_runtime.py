import tarfile
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from qual.errors import InputError
from rackwright.provision import runtime


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("python", ["3.12", "3.13"])
@pytest.mark.parametrize("names", [runtime.BASE_LIBRARIES, runtime.BASE_LIBRARIES + runtime.GPU_LIBRARIES])
def test_the_nodes_libraries_need_nothing_that_is_not_listed(python, names):
    on_node = {"python_version": python, "python_full_version": f"{python}.3", "extra": ""}
    needs = [Requirement(line) for name in names for line in metadata.requires(name) or []]
    needed = {
        canonicalize_name(need.name) for need in needs if not need.marker or need.marker.evaluate(on_node)
    }
    assert needed <= set(names)


def test_a_release_holds_the_sources_and_their_data_but_not_the_lab():
    with tarfile.open(runtime.release_archive("abc")) as archive:
        names = archive.getnames()
    assert {"bin/qual", "qual/hardware/kernels.cu", "rackwright/agent/__main__.py"} <= set(names)
    assert [name for name in names if "/lab/" in name or name.endswith(".pyc")] == []


def test_a_release_is_named_by_what_is_in_it():
    assert runtime.release_archive("abc") == runtime.release_archive("abc") != runtime.release_archive("abd")


def test_with_every_wheel_in_the_folder_no_index_is_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    wheels = [f"{name.replace('-', '_')}-1-py3-none-any.whl" for name in ("pip", *runtime.BASE_LIBRARIES)]
    for wheel in (*wheels, "nvmath_python-1-py3-none-any.whl"):
        (tmp_path / wheel).write_text("wheel")
    with tarfile.open(
        runtime.libraries_archive(runtime.Target("3.12", "x86_64", gpu=False), tmp_path)
    ) as archive:
        assert sorted(archive.getnames()) == sorted(wheels)


@pytest.mark.parametrize("nccl", [False, True])
def test_nccl_is_shipped_only_where_it_is_tested(tmp_path, nccl):
    for name in ("pip", *runtime.BASE_LIBRARIES, *runtime.GPU_LIBRARIES, runtime.NCCL_LIBRARY):
        (tmp_path / f"{name.replace('-', '_')}-1-py3-none-any.whl").write_text("wheel")
    target = runtime.Target("3.12", "x86_64", gpu=True, nccl=nccl)
    with tarfile.open(runtime.libraries_archive(target, tmp_path)) as archive:
        assert any("nccl" in name for name in archive.getnames()) == nccl
    assert runtime.NCCL_LIBRARY in runtime.pinned_versions()


def test_a_missing_wheel_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="node_runtime_wheel_folder"):
        runtime.libraries_archive(runtime.Target("3.12", "x86_64", gpu=False), tmp_path / "absent")
