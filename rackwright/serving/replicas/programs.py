"""What replicas ask of Docker and systemd."""

import csv
import io
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath

from qual.errors import InputError, UnavailableError
from rackwright.programs import output_of
from rackwright.serving.paths import unit_name
from rackwright.serving.replicas.records import Spec

WEIGHTS_MOUNT = PurePosixPath("/model")
# For an engine to exit once it has drained.
EXIT_SECONDS = 5
_LABEL = "rackwright.managed=true"
_PATIENCE_SECONDS = 20
_TEMPLATE = "rackwright-model@.service"


def child_environment() -> dict[str, str]:
    """With the unit's socket, a child would report its own exit to systemd."""
    return {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}


def container_name(slot: int) -> str:
    return f"rackwright-model-{slot}"


def environment_file(variables: Mapping[str, object]) -> str:
    """The text for Docker's --env-file, which has no quoting and so cannot hold a line break."""
    for name, value in variables.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise InputError(
                f"{name!r} is not a name for an environment variable. Use letters, digits and _."
            )
        if re.search(r"[\r\n\0]", str(value)):
            raise InputError(f"The value of {name} has a line break. Write it on one line.")
    return "".join(f"{name}={value}\n" for name, value in sorted(variables.items()))


def docker_run(
    spec: Spec, uuids: Sequence[str], socket: Path, variables_file: Path, id_file: Path
) -> list[str]:
    launch = spec.launch
    return [
        *("docker", "run", "--rm", f"--name={container_name(spec.slot)}", f"--label={_LABEL}"),
        *("--pull=never", "--network=none", "--log-driver=none", f"--env-file={variables_file}"),
        f"--cidfile={id_file}",
        *(f"--device=nvidia.com/gpu={uuid}" for uuid in uuids),
        _mount(spec.weights, WEIGHTS_MOUNT, "readonly"),
        _mount(spec.cache, PurePosixPath(launch.cache_mount)),
        # Under the same path, by which the kernel lists the connections to it.
        _mount(socket.parent, socket.parent),
        *(*launch.docker_options, launch.image, *launch.arguments),
    ]


def our_container_ids() -> list[str]:
    return _run("docker", "ps", "--quiet", "--no-trunc", f"--filter=label={_LABEL}").split()


def stop_container(slot: int) -> None:
    with suppress(UnavailableError):
        _run("docker", "stop", "-t", str(EXIT_SECONDS), container_name(slot))


def system_is_stopping() -> bool:
    with suppress(UnavailableError):
        return _run("systemctl", "is-system-running", check=False).strip() == "stopping"
    return False


class Units:
    """The slots' units. Starts and stops have no limit here, since the unit has its own."""

    def __init__(self, root: Path) -> None:
        self._folder = root / "etc/systemd/system"

    def start(self, slot: int) -> None:
        _run("systemctl", "start", unit_name(slot), seconds=None)

    def stop(self, slots: Collection[int]) -> None:
        if slots:
            _run("systemctl", "stop", *map(unit_name, slots), seconds=None)

    def runs(self, slot: int) -> bool:
        state = _run("systemctl", "is-active", unit_name(slot), check=False).strip()
        return state not in ("inactive", "failed")

    def go_down_with_the_node(self) -> bool:
        return system_is_stopping()

    def enable_only(self, slots: Collection[int]) -> None:
        """By links: `systemctl enable` reloads systemd, which takes the GPUs from `--gpus` containers."""
        folder = self._folder / "multi-user.target.wants"
        folder.mkdir(parents=True, exist_ok=True)
        present, wanted = set(folder.glob(_TEMPLATE.replace("@", "@*"))), set(map(unit_name, slots))
        for name in wanted - {link.name for link in present}:
            (folder / name).symlink_to(self._folder / _TEMPLATE)
        for link in present:
            if link.name not in wanted:
                link.unlink()


def _mount(source: Path, target: PurePath, *options: str) -> str:
    """Unlike --volume, it makes no missing folder. Docker reads the value as a line of CSV."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(["type=bind", f"src={source}", f"dst={target}", *options])
    return f"--mount={line.getvalue()}"


def _run(*command: str, check: bool = True, seconds: float | None = _PATIENCE_SECONDS) -> str:
    return output_of(
        command, child_environment(), seconds, check=check, cure="See `journalctl -e` on the node."
    )
