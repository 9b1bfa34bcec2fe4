"""Stand-ins for Ubuntu's, NVIDIA's and Grafana's packages, with the real names and versions."""

import sysconfig
from collections.abc import Mapping

from rackwright.lab import layout
from rackwright.lab.mirror.apt import Package
from rackwright.lab.simulator.build import SLOW_DRIVER_VERSION, build_libraries, with_driver_version

DRIVER = "590.48.01"
NEWER_DRIVER = "595.84"
# Made up, for upgrades that must be rolled back. Both sort before NEWER_DRIVER.
BROKEN_DRIVER = "595.00.01"
SLOW_DRIVER = SLOW_DRIVER_VERSION
SHIPPED_KERNEL = "6.8.0-31"
UPDATED_KERNEL = "6.8.0-90"
UNLISTED_KERNEL = "6.8.0-94"  # no meta package leads to it
HWE_KERNEL = "7.0.0-14"
HWE = "-hwe-24.04"

LIBRARY_FOLDER = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"

_NVIDIA_LIBRARIES = ("cfg1", "common", "decode", "encode", "extra", "fbc1", "gl", "gpucomp")
_NOUVEAU_BLOCK = {"/usr/lib/modprobe.d/nvidia-graphics-drivers.conf": "blacklist nouveau\n"}

# Like the real package, this builds for the running and the newest kernel, where they have headers.
_BUILD_MODULES = """\
newest=$(ls -v /boot/vmlinuz-* | tail -n 1)
for kernel in $(cat /simulated/proc/sys/kernel/osrelease) "${newest#*vmlinuz-}"; do
    if [ -d "/usr/src/linux-headers-$kernel" ]; then dkms autoinstall -k "$kernel"; fi
done
update-initramfs -u"""


def boot_tools() -> list[Package]:
    return [
        Package("grub2-common", "2.12-1ubuntu7", files=_programs("/usr/sbin", "update-grub")),
        Package("initramfs-tools", "0.142ubuntu25", files=_programs("/usr/sbin", "update-initramfs")),
        Package("kmod", "31+20240202-2ubuntu7", files=_programs("/usr/sbin", "modinfo")),
        Package("mokutil", "0.6.0-2build3", files=_programs("/usr/bin", "mokutil")),
    ]


def dkms() -> Package:
    return Package("dkms", "3.0.11-1ubuntu13", files=_programs("/usr/sbin", "dkms"))


def smartmontools() -> Package:
    """Like the real package, it enables and starts its daemon unless a preset says otherwise."""
    unit = "smartmontools.service"
    return Package(
        "smartmontools",
        "7.4-3",
        files=_programs("/usr/sbin", "smartctl") | _programs("/usr/lib/systemd/system", unit),
        after_install=f"deb-systemd-helper enable {unit}\ndeb-systemd-invoke start {unit}",
    )


def kernel(abi: str, *meta_suffixes: str) -> list[Package]:
    """One kernel, and the meta packages that point at it: "" for the GA line, HWE for the rolling one."""
    release, version = f"{abi}-generic", f"{abi}.{abi.rpartition('-')[2]}"
    image = Package(
        f"linux-image-{release}",
        version,
        depends=["grub2-common", "initramfs-tools", "kmod"],
        files={f"/boot/vmlinuz-{release}": ""},
        after_install="update-initramfs -c\nupdate-grub",
        after_removal=f"rm -rf /boot/initrd.img-{release} /lib/modules/{release}\nupdate-grub",
    )
    headers = Package(
        f"linux-headers-{release}",
        version,
        files={f"/usr/src/linux-headers-{release}/Makefile": ""},
        after_install=f"if command -v dkms >/dev/null; then dkms autoinstall -k {release}; fi",
    )
    packages = [image, headers]
    for suffix in meta_suffixes:
        image_meta = Package(f"linux-image-generic{suffix}", version, [image.name])
        headers_meta = Package(f"linux-headers-generic{suffix}", version, [headers.name])
        both = Package(f"linux-generic{suffix}", version, [image_meta.exactly, headers_meta.exactly])
        packages += [image_meta, headers_meta, both]
    return packages


def nvidia_driver(driver: str) -> list[Package]:
    """NVIDIA's `nvidia-open` and all that it needs. From 590 on, the names carry no branch."""
    version = f"{driver}-0ubuntu1"
    empty = ["nvidia-firmware", "nvidia-modprobe", "nvidia-settings", "xserver-xorg-video-nvidia"]
    empty += [f"libnvidia-{library}" for library in _NVIDIA_LIBRARIES]
    source = Package("nvidia-kernel-source-open", version, files=_module_source(driver))
    common = Package("nvidia-kernel-common", version, files=_NOUVEAU_BLOCK)
    parts = [
        *(Package(name, version) for name in empty),
        source,
        common,
        _dkms_package("nvidia-dkms-open", driver, source, common),
        Package("libnvidia-compute", version, files=_libraries(driver) | _smi(), after_install="ldconfig"),
        Package("nvidia-persistenced", version, files=_persistence_daemon()),
    ]
    whole = Package("nvidia-driver-open", version, [part.exactly for part in parts])
    return [*parts, whole, Package("nvidia-open", version, [whole.exactly])]


def ubuntu_driver(driver: str) -> list[Package]:
    """Ubuntu's packaging of a driver, with the branch in every name."""
    branch, version = driver.partition(".")[0], f"{driver}-0ubuntu0.24.04.1"
    earlier_branches = [str(earlier) for earlier in (590,) if earlier < int(branch)]

    def part(name: str, files: Mapping[str, str | bytes], after_install: str = "") -> Package:
        supersedes = [name.format(earlier) for earlier in earlier_branches]
        return Package(name.format(branch), version, (), supersedes, files, after_install)

    source = part("nvidia-kernel-source-{}-open", _module_source(driver))
    common = part("nvidia-kernel-common-{}", _NOUVEAU_BLOCK)
    parts = [
        source,
        common,
        _dkms_package(f"nvidia-dkms-{branch}-open", driver, source, common),
        part("libnvidia-compute-{}", _libraries(driver), "ldconfig"),
        part("nvidia-utils-{}", _smi()),
        part("nvidia-compute-utils-{}", _persistence_daemon()),
    ]
    return [*parts, Package(f"nvidia-driver-{branch}-open", version, [each.exactly for each in parts])]


def ubuntu_transition() -> Package:
    """Ubuntu's last 590 package: its version still reads 590, and it installs 595."""
    return Package("nvidia-driver-590-open", f"{DRIVER}-0ubuntu0.24.04.5", ["nvidia-driver-595-open"])


def container_toolkit(version: str) -> list[Package]:
    unit = "nvidia-cdi-refresh.service"
    library = Package("libnvidia-container1", version)
    tools = Package("libnvidia-container-tools", version, [library.exactly])
    base = Package(
        "nvidia-container-toolkit-base",
        version,
        files=_programs("/usr/bin", "nvidia-ctk") | _programs("/usr/lib/systemd/system", unit),
        after_install=f"systemctl enable {unit}",
    )
    return [library, tools, base, Package("nvidia-container-toolkit", version, [tools.exactly, base.exactly])]


def cuda_toolkit() -> list[Package]:
    """The toolkit needs no driver. `cuda` adds one, and takes the newest unless apt is told otherwise."""
    version, home = "13.1.1-1", "/usr/local/cuda-13.1"
    compiler = Package("cuda-nvcc-13-1", "13.1.115-1", files=_programs(f"{home}/bin", "nvcc"))
    link = Package(
        "cuda-toolkit-13-1-config-common",
        "13.1.80-1",
        files={f"{home}/targets/README": ""},
        after_install=f"update-alternatives --install /usr/local/cuda cuda {home} 131",
        before_removal=f"update-alternatives --remove cuda {home}",
    )
    toolkit = Package("cuda-toolkit-13-1", version, [compiler.name, link.name])
    runtime = Package("cuda-runtime-13-1", version, [f"nvidia-open (>= {DRIVER})"])
    both = Package("cuda-13-1", version, [toolkit.name, runtime.name])
    return [compiler, link, toolkit, runtime, both, Package("cuda", version, [both.name])]


def grafana() -> list[Package]:
    """The pinned version, and a newer one. Like the real package, it makes its user and starts nothing."""
    files: dict[str, str | bytes] = {
        "/usr/share/grafana/bin/grafana": (layout.STAND_INS / "grafana.py").read_bytes(),
        "/usr/share/grafana/conf/defaults.ini": "",
    }
    user = "id grafana || useradd --system --user-group --home-dir /usr/share/grafana grafana"
    return [Package("grafana", version, files=files, after_install=user) for version in ("12.4.6", "13.0.1")]


def _dkms_package(name: str, driver: str, source: Package, common: Package) -> Package:
    """The old module leaves every kernel before the new one is built, so a failed build leaves none."""
    depends = ["dkms", source.exactly, common.exactly]
    remove = f"dkms remove -m nvidia -v {driver} --all"
    return Package(name, source.version, depends, after_install=_BUILD_MODULES, before_removal=remove)


def _programs(folder: str, *names: str) -> dict[str, bytes]:
    return {f"{folder}/{name}": (layout.STAND_INS / name).read_bytes() for name in names}


def _module_source(driver: str) -> dict[str, str]:
    return {
        f"/usr/src/nvidia-{driver}/dkms.conf": f'PACKAGE_VERSION="{driver}"\n',
        f"/usr/src/nvidia-{driver}/nv.c": '#error "made not to build"\n' if driver == BROKEN_DRIVER else "",
    }


def _libraries(driver: str) -> dict[str, bytes]:
    return {
        f"{LIBRARY_FOLDER}/{name}": with_driver_version(build_libraries() / name, driver)
        for name in ("libcuda.so.1", "libnvidia-ml.so.1")
    }


def _smi() -> dict[str, bytes]:
    return {"/usr/bin/nvidia-smi": (layout.STAND_INS / "nvidia_smi.py").read_bytes()}


def _persistence_daemon() -> dict[str, bytes]:
    unit = _programs("/usr/lib/systemd/system", "nvidia-persistenced.service")
    return _programs("/usr/bin", "nvidia-persistenced") | unit
