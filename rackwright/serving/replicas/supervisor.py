"""The main process of a slot's unit: runs the engine's container, and keeps the ready file true."""

import logging
import os
import shutil
import signal
import stat
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from qual.errors import RackwrightError, UnavailableError
from rackwright.power.service import notify_systemd
from rackwright.serving.paths import unit_name
from rackwright.serving.replicas import cards, programs, watch
from rackwright.serving.replicas.engine import Engine, EngineError
from rackwright.serving.replicas.engine_log import EngineLog
from rackwright.serving.replicas.files import NodeFiles, write_privately
from rackwright.serving.replicas.records import Figures, Spec, Status, gpus_text

log = logging.getLogger(__name__)

WATCH_SECONDS = 5.0
# For the processes of the replica before this one to leave the cards.
LEAVE_SECONDS = 10.0
_STOP_MARGIN_SECONDS = 30


class Supervisor:
    """Threads only report. The main thread alone touches the ready file, so it cannot return after a stop."""

    def __init__(self, files: NodeFiles, spec: Spec) -> None:
        self._files, self._spec, self._slot = files, spec, spec.slot
        self._socket, self._id_file = files.socket(spec.slot), files.of_slot(spec.slot, "container")
        self._engine = Engine(self._socket, spec.launch.name)
        self._log = EngineLog(spec.launch.environment)
        self._events: SimpleQueue[Figures | Exception | None] = SimpleQueue()  # None asks for a stop
        self._is_ending = threading.Event()
        self._container: subprocess.Popen[str] | None = None
        self._container_ended = threading.Event()

    def run(self) -> None:
        """Returns after a stop or when a rest begins, and raises RackwrightError after a failure."""
        self._rest()
        signal.signal(signal.SIGTERM, lambda *_: self._events.put(None))
        self._in_background(self._start_and_watch)
        self._in_background(self._await_rest)
        event = self._events.get()
        if was_ready := isinstance(event, Figures):
            self._mark_ready(event)
            event = self._events.get()
        self._is_ending.set()
        self._files.unmark_ready(self._slot)
        if event is None and was_ready:
            self._drain()
        # An engine that is dying needs a moment to say why. Its answer to our stop would only hide that.
        if isinstance(event, Exception) and self._container:
            self._container_ended.wait(1)
        failure = self._explain(event) if isinstance(event, Exception) else None
        if self._container:
            programs.stop_container(self._slot)
            self._container_ended.wait(1)
            self._id_file.unlink(missing_ok=True)
        if failure:
            self._files.save_failure(self._slot, failure)
            raise RackwrightError(failure.partition("\n")[0])

    def _rest(self) -> None:
        """The unit runs on meanwhile, so that drains, emergencies and reboots treat it like any other."""
        if self._files.rests_now(self._spec):
            log.info("resting")
            notify_systemd(f"STATUS=Resting {self._spec}")
            self._files.rests.note(self._slot, rests=True)
            self._id_file.unlink(missing_ok=True)
        while self._files.rests_now(self._spec):
            time.sleep(watch.POLL_SECONDS)
        self._files.rests.note(self._slot, rests=False)

    def _await_rest(self) -> None:
        while not self._is_ending.wait(watch.POLL_SECONDS):
            if self._files.rests_now(self._spec):
                self._files.rests.note(self._slot, rests=True)
                self._events.put(None)
                return

    def _in_background(self, work: Callable[[], None]) -> None:
        def report_errors() -> None:
            try:
                work()
            except Exception as error:
                self._events.put(error)

        threading.Thread(target=report_errors, daemon=True).start()

    def _start_and_watch(self) -> None:
        policy = self._files.ledger().policy
        self._show_loading()
        before = self._free_cards()
        self._start_container([card.uuid for card in before])
        figures = watch.first_answers(
            self._engine, self._spec.launch.context_tokens, policy.start_timeout_seconds, self._show_loading
        )
        if policy.require_gpu and (unused := cards.without_engine(before, self._read_cards())):
            raise EngineError(
                f"answers, but holds no memory on GPU {gpus_text(unused)}, so it may run on the CPU. "
                "Check its image and arguments, or set `serving_require_gpu: false`"
            )
        self._open_socket_to_front()
        self._log.forget_causes()
        self._events.put(figures)
        hang_watch = watch.HangWatch(self._engine)
        while not self._is_ending.wait(WATCH_SECONDS):
            hang_watch.check(self._files.ledger().policy.hang_seconds)

    def _read_cards(self) -> list[cards.Card]:
        bound, policy = self._files.agent.binding(), self._files.ledger().policy
        return cards.read_cards(self._spec.launch.gpus, bound, policy, programs.our_container_ids())

    def _free_cards(self) -> list[cards.Card]:
        deadline = time.monotonic() + LEAVE_SECONDS
        while (work := cards.others_work(found := self._read_cards())) and not self._may_disturb():
            if time.monotonic() > deadline:
                raise EngineError(f"does not start beside {work}. It tries again until that has ended")
            time.sleep(watch.POLL_SECONDS)
        return found

    def _may_disturb(self) -> bool:
        return self._files.disturb_marker.exists()

    def _start_container(self, uuids: list[str]) -> None:
        spec, variables = self._spec, self._files.of_slot(self._slot, "env")
        if not spec.weights.is_dir():
            raise UnavailableError(f"{spec.weights} is gone. Mount its disk, or run site.yml to fetch it.")
        spec.cache.mkdir(parents=True, exist_ok=True)
        # Neither engine binds over the socket of an earlier start.
        shutil.rmtree(self._socket.parent, ignore_errors=True)
        self._socket.parent.mkdir(mode=0o755)
        write_privately(variables, programs.environment_file(spec.launch.environment))
        self._id_file.unlink(missing_ok=True)
        log.info("starting %s", spec)
        self._container = container = subprocess.Popen(
            programs.docker_run(spec, uuids, self._socket, variables, self._id_file),
            env=programs.child_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        self._in_background(lambda: self._follow(container))

    def _follow(self, container: "subprocess.Popen[str]") -> None:
        with container:
            for line in container.stdout or ():
                line = self._log.add(line)
                with suppress(OSError):
                    print(line, flush=True)
        self._container_ended.set()
        raise EngineError(f"exited with code {container.returncode}")

    def _show_loading(self) -> None:
        self._files.save_status(self._slot, Status(digest=self._spec.digest, last_line=self._log.last_line))

    def _open_socket_to_front(self) -> None:
        """Through a descriptor, since the container could put a link to any of the host's files there."""
        descriptor = os.open(self._socket, os.O_PATH | os.O_NOFOLLOW)
        try:
            if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                raise EngineError(f"left something other than a socket at {self._socket}")
            opened = f"/proc/self/fd/{descriptor}"
            shutil.chown(opened, group=self._socket.parents[1].stat().st_gid)
            os.chmod(opened, 0o660)  # noqa: PTH101
        finally:
            os.close(descriptor)

    def _mark_ready(self, figures: Figures) -> None:
        self._files.forget_failure(self._slot)
        self._files.save_status(self._slot, Status(digest=self._spec.digest, figures=figures))
        self._files.mark_ready(self._spec)
        log.info("ready after %.1f s, at %.1f tokens/s", figures.load_seconds, figures.tokens_per_second)
        notify_systemd(f"STATUS=Serving {self._spec}")

    def _drain(self) -> None:
        wanted_seconds, stopping = self._files.ledger().policy.drain_seconds, programs.system_is_stopping()
        extension_microseconds = (wanted_seconds + _STOP_MARGIN_SECONDS) * 10**6
        notify_systemd(f"STATUS=Draining {self._spec}\nEXTEND_TIMEOUT_USEC={extension_microseconds}")
        cut_off = watch.drain(
            self._engine,
            lambda: watch.drain_limit_seconds(self._files, wanted_seconds, system_is_stopping=stopping),
        )
        with suppress(OSError):
            self._files.save_status(self._slot, Status(digest=self._spec.digest, cut_off=cut_off))

    def _explain(self, error: Exception) -> str:
        cause = f"{error}." if isinstance(error, EngineError) else f"cannot run: {error}"
        text = f"{self._spec} {self._log.without_secrets(' '.join(cause.split()))}"
        if lines := self._log.excerpt():
            text += f"\nFrom its log (all of it: `journalctl --unit {unit_name(self._slot)}`):"
        return "\n  | ".join([text, *lines])
