"""A rollout runs apart from the login that began it, so it ends, or goes back, when Ansible is gone.

Whoever began it looks in on it with short calls, which no timeout ends.
"""

import fcntl
import os
import signal
import time
import uuid
from collections.abc import Callable
from typing import IO, Literal, NoReturn

from qual.errors import RackwrightError
from rackwright.serving.replicas.files import NodeFiles, read_record, write_privately
from rackwright.serving.replicas.records import Outcome, Record

Work = Callable[[Callable[[str], None]], Outcome]  # it is given a function that shows what it waits for

_POLL_SECONDS = 0.05
_LOST = "The change was cut off, as by a reboot. The node goes on with what last worked. Run site.yml again."


class Progress(Record):
    format: Literal[1] = 1
    job: str | None  # None while an earlier job keeps this one from beginning
    doing: str = ""
    outcome: Outcome | None = None


class Jobs:
    """One at a time. The job holds the lock for as long as it lives."""

    def __init__(self, files: NodeFiles) -> None:
        self._folder = files.run_dir
        self._progress_path = files.run_dir / "job.json"

    def begin(self, work: Work, seconds: float) -> Progress:
        lock = self._lock(seconds)
        if lock is None:
            earlier = read_record(self._progress_path, Progress)
            return Progress(
                job=None, doing=f"an earlier run is still {earlier.doing if earlier else 'at work'}"
            )
        job = uuid.uuid4().hex
        with lock:
            self._save(Progress(job=job, doing="at work"))
            if os.fork() == 0:
                self._detach_and_do(job, work)
        return self.follow(job, seconds)

    def follow(self, job: str, seconds: float) -> Progress:
        if lock := self._lock(seconds):
            lock.close()
        progress = read_record(self._progress_path, Progress)
        if progress and progress.job == job and (progress.outcome or not lock):
            return progress
        return Progress(job=job, outcome=Outcome(failure=_LOST, gave_way=True))

    def _lock(self, seconds: float) -> IO[str] | None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock, deadline = (self._folder / "job.lock").open("w"), time.monotonic() + seconds
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    lock.close()
                    return None
                time.sleep(_POLL_SECONDS)
            else:
                return lock

    def _save(self, progress: Progress) -> None:
        write_privately(self._progress_path, progress.model_dump_json())

    def _detach_and_do(self, job: str, work: Work) -> NoReturn:
        try:
            os.setsid()
            os.umask(0o022)
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(nowhere, stream)
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it goes back first
            try:
                outcome = work(lambda doing: self._save(Progress(job=job, doing=doing)))
            except Exception as error:
                text = (
                    str(error) if isinstance(error, RackwrightError) else f"{type(error).__name__}: {error}"
                )
                outcome = Outcome(failure=text, gave_way=True)
            self._save(Progress(job=job, outcome=outcome))
        finally:
            os._exit(0)
