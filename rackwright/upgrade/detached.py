"""Work that must not end with the SSH connection that asked for it, done by one process at a time."""

import fcntl
import json
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from ..packages.errors import PackageError

Answer = dict[str, Any]


def detached(work: Callable[[], Answer], lock_path: Path) -> Answer:
    """It first waits for the work that a killed run left going."""
    with os.fdopen(os.open(lock_path, os.O_CREAT, 0o600)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            os.close(reading)
            _do(work, writing)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            said = json.loads(pipe.read() or '{"error": "The work was killed. Run upgrade.yml again."}')
        os.waitpid(child, 0)
    if "error" in said:
        raise PackageError(said["error"])
    return dict(said["answer"])


def _do(work: Callable[[], Answer], pipe: int) -> NoReturn:
    try:
        os.setsid()
        os.umask(0o022)
        os.chdir("/")
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        said: dict[str, object]
        try:
            said = {"answer": work()}
        except PackageError as error:
            said = {"error": str(error)}
        except OSError as error:
            said = {"error": f"{error}. Check the node's disk, and run again."}
        except Exception as error:
            said = {"error": f"{type(error).__name__}: {error}"}
        with os.fdopen(pipe, "w") as file:
            json.dump(said, file)
    finally:
        os._exit(0)
