import subprocess
import zipfile

import pytest

from rackwright.lab.simulator import build, headers, kernels


def test_says_how_to_get_the_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(build.BuildError, match=r"needs gcc.*apt-get install gcc"):
        build.build_libraries()


def test_headers_that_are_not_installed_are_fetched_once(monkeypatch, tmp_path):
    (tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(wheel := tmp_path / "wheels/absent.whl", "w") as archive:
        archive.writestr("nvidia/include/crt/absent.h", "")
        archive.writestr("nvidia/lib/large.so", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(headers, "HEADER_BY_WHEEL", {"absent": "crt/absent.h"})
    monkeypatch.setattr(headers, "pinned_versions", lambda: {"absent": "1"})
    monkeypatch.setattr(headers, "download", lambda *_: {"absent": wheel})
    folder = tmp_path / "rackwright/headers/absent==1/nvidia/include"
    assert headers.include_folders() == headers.include_folders() == [str(folder)]
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [folder / "crt/absent.h"]


def test_a_built_simulator_needs_no_compiler(monkeypatch, tmp_path):
    folder = build.build_libraries()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert build.build_libraries() == folder


@pytest.mark.slow
def test_compiles_without_a_warning(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(build, "FLAGS", [*build.FLAGS, "-Werror"])
    assert {path.name for path in build.build_libraries().iterdir()} == set(build.LIBRARIES)


@pytest.mark.parametrize("library", build.LIBRARIES)
def test_libraries_need_nothing_that_a_bare_node_lacks(library):
    listing = subprocess.check_output(["objdump", "-p", build.build_libraries() / library], text=True)
    needed = {line.split()[1].split(".")[0] for line in listing.splitlines() if "NEEDED" in line}
    assert {name for name in needed if not name.startswith("ld-linux")} <= {"libc", "libm", "libcuda"}


def test_a_kernel_that_cannot_be_launched_is_refused():
    with pytest.raises(ValueError, match="kernel scale: the simulator cannot pass 'float factor'"):
        kernels.for_cpu('extern "C" __global__ void scale(float *values, float factor) {}')
