"""Around the install of a CUDA toolkit: whether it is needed, the links that it moves, and PATH."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..serving.weights import mounts
from .outcome import ObstacleError, Outcome, keep_record, keep_text, read_record, text_of

LOCAL = Path("/usr/local")
PROFILE = Path("/etc/profile.d/rackwright-cuda.sh")
_ALTERNATIVES_SECONDS = 30


def profile_text(home: Path) -> str:
    """At the end of PATH, so that an nvcc which people already use stays theirs."""
    return (
        "# Written by Rackwright, from cuda_toolkit_version.\n"
        f'case ":$PATH:" in *:{home}/bin:*) ;; *) export PATH="$PATH:{home}/bin" ;; esac\n'
    )


def needs_install(version: str, packages: Collection[str]) -> bool:
    """A compiler that no package brought is from NVIDIA's runfile, and the packages would write over it."""
    suffix = version.replace(".", "-")
    by_hand = (LOCAL / f"cuda-{version}/bin/nvcc").exists() and f"cuda-nvcc-{suffix}" not in packages
    return not (by_hand or f"cuda-toolkit-{suffix}" in packages)


def _links(version: str) -> list[Path]:
    links = (LOCAL / "cuda", LOCAL / f"cuda-{version.partition('.')[0]}")
    return [link for link in links if link.is_symlink()]


def _point(link: Path, text: str, folder: str) -> None:
    """`text` is what the link itself said, and `folder` where that led."""
    if "alternatives" in Path(text).parts:
        result = mounts.run_within(_ALTERNATIVES_SECONDS, "update-alternatives", "--set", link.name, folder)
        if result.returncode:
            cause = mounts.failure_cause(result, _ALTERNATIVES_SECONDS)
            raise ObstacleError(
                f"{link} cannot be led to {folder}: {cause}. See `update-alternatives --config {link.name}`."
            )
    else:
        draft = link.with_name(f".{link.name}~")
        draft.unlink(missing_ok=True)
        draft.symlink_to(text)
        draft.replace(link)


def _restore_links(record: dict[str, Any], dry_run: bool, outcome: Outcome) -> None:
    for name, (text, folder) in record.pop("links", {}).items():
        # If it leads anywhere else, its owner has moved it since.
        if str(Path(name).resolve()) in record["installed"] and Path(folder).exists():
            if not dry_run:
                _point(Path(name), text, folder)
            outcome.steps.append(f"{name} leads to {folder}")


def provide(version: str, install_is_next: bool, dry_run: bool) -> Outcome:
    """Called before an install and after it. With no version, only PATH is taken back."""
    outcome, record, home = Outcome(), read_record("cuda"), LOCAL / f"cuda-{version}"
    _restore_links(record, dry_run, outcome)
    if install_is_next:
        # NVIDIA's packages take the links over. Only one that leads to our earlier toolkit may move on.
        theirs = [link for link in _links(version) if str(link.resolve()) not in record.get("installed", [])]
        record["links"] = {str(link): [str(link.readlink()), str(link.resolve())] for link in theirs}
        record["installed"] = sorted({*record.get("installed", []), str(home.resolve())})
    elif version and (LOCAL / "cuda").exists() and (LOCAL / "cuda").resolve() != home.resolve():
        outcome.notes.append(
            f"{LOCAL / 'cuda'} stays another toolkit. For CUDA {version}, set CUDA_HOME={home}."
        )
    if not dry_run:
        keep_record("cuda", record | {"version": version} if version else {})
    text = profile_text(home) if version else ""
    if text != text_of(PROFILE) and (dry_run or not install_is_next):
        if not dry_run:
            keep_text(PROFILE, text)
        outcome.steps.append(f"{home}/bin is on PATH" if version else "the toolkit is no longer on PATH")
    return outcome
