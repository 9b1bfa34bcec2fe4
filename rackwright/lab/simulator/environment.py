"""Boots a simulated node for child processes of this machine. Needs no root."""

import os
import shutil
from pathlib import Path

from rackwright.lab.simulator.build import DEFAULT_DRIVER_VERSION, build_libraries
from rackwright.lab.simulator.host import write_host
from rackwright.lab.simulator.node import SimulatedNode
from rackwright.lab.simulator.state import boot_image

STATE_VARIABLE = "RACKWRIGHT_SIMULATOR_STATE"
_SMARTCTL = Path(__file__).parents[1] / "stand_ins" / "smartctl"

# Sizes at which a CPU can do the arithmetic. They are ordinary settings of `qual`.
SMALL_SIZES = {
    "QUAL_GEMM_SIZE": "256",
    "QUAL_BUFFER_MIB": "1",
    "QUAL_BURN_SECONDS": "2",
    "QUAL_CPU_BURN_SECONDS": "1",
    "QUAL_MEMORY_MIB": "2",
    "QUAL_STEP_SECONDS": "0.6",
    "QUAL_SWEEP_SECONDS": "0.3",
    "QUAL_DISK_MIB": "8",
    "QUAL_IO_SECONDS": "1",
}


def simulated_environment(
    node: SimulatedNode, folder: Path, *, timing_only: bool = False, seed: str = "node"
) -> dict[str, str]:
    """Boot `node` in `folder`, and return the variables that put a child process on it.

    The cards' UUIDs follow from the node's `name`, or from `seed` where it has none.
    """
    libraries = build_libraries()
    folder, seed = folder.resolve(), node.name or seed
    host_root, programs = folder / "host", folder / "stand-ins"
    if host_root.exists():
        shutil.rmtree(host_root)
    write_host(node, host_root, seed=seed, driver_version=DEFAULT_DRIVER_VERSION)
    programs.mkdir(exist_ok=True)
    shutil.copyfile(_SMARTCTL, programs / "smartctl").chmod(0o755)
    state = folder / "nvidiactl"
    booting = state.with_suffix(".booting")
    booting.write_bytes(
        boot_image(
            node,
            seed=seed,
            driver_version=DEFAULT_DRIVER_VERSION,
            root_only=False,
            timing_only=timing_only,
            host_root=host_root,
        )
    )
    booting.replace(state)
    return {
        STATE_VARIABLE: str(state),
        "PATH": _prepend("PATH", str(programs)),
        "LD_LIBRARY_PATH": _prepend("LD_LIBRARY_PATH", str(libraries)),
        # nvmath prefers the cuBLAS of NVIDIA's wheel to the search path, but not to one already loaded.
        "LD_PRELOAD": _prepend("LD_PRELOAD", "libcublas.so.13:libcublasLt.so.13"),
        "QUAL_HOST_ROOT": str(host_root),
        "QUAL_STATE_DIR": str(folder / "qual-state"),
        "QUAL_AGENT_SOCKET": str(folder / "no-agent" / "limits.sock"),
        **({} if timing_only else SMALL_SIZES),
    }


def _prepend(variable: str, value: str) -> str:
    return ":".join(filter(None, [value, os.environ.get(variable)]))
