"""Whether a driver can run what a CUDA toolkit builds."""

from typing import NamedTuple

# Each release, and the branch of the driver that came with it.
_BRANCHES = {
    (12, 0): 525,
    (12, 1): 530,
    (12, 2): 535,
    (12, 3): 545,
    (12, 4): 550,
    (12, 5): 555,
    (12, 6): 560,
    (12, 8): 570,
    (12, 9): 575,
    (13, 0): 580,
    (13, 1): 590,
    (13, 2): 595,
}


class Support(NamedTuple):
    refusal: str = ""
    warning: str = ""


def judge_support(toolkit: str, driver: str | None) -> Support:
    """Within one major release an older driver runs compiled kernels, but no newer PTX."""
    if not driver:
        return Support(warning=f"no driver is loaded, so it is not known whether CUDA {toolkit} will run.")
    release, branch = tuple(map(int, toolkit.split("."))), int(driver.partition(".")[0])
    newest = max((each for each, first in _BRANCHES.items() if first <= branch), default=(11, 4))
    if release <= newest:
        return Support()
    if branch > max(_BRANCHES.values()):
        return Support(
            warning=f"it is not known whether driver {driver} runs CUDA {toolkit}. See `nvidia-smi`."
        )
    cause = f"driver {driver} is for CUDA {newest[0]}.{newest[1]}"
    cure = f'Set cuda_toolkit_version to "{newest[0]}.{newest[1]}", or upgrade the driver first.'
    if release[0] > newest[0]:
        return Support(refusal=f"{cause}, and runs nothing that {toolkit} builds. {cure}")
    return Support(warning=f"{cause}. It runs the cubins of {toolkit}, and refuses its PTX. {cure}")
