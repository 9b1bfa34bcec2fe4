"""Runs the gateway's nginx, and reloads it when a node's address or a certificate changes."""

import hashlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import start_http_server

from qual.errors import InputError, RackwrightError, UnavailableError
from rackwright.files import read_if_present, write_atomically
from rackwright.power.service import notify_systemd
from rackwright.serving.gateway import reach
from rackwright.serving.gateway.addresses import current_addresses
from rackwright.serving.gateway.metrics import Metrics
from rackwright.serving.gateway.routes import Routes, upstreams

log = logging.getLogger(__name__)

NGINX = "/usr/sbin/nginx"
# Short while someone waits for a start or a reload. Slower names are found by the next refresh.
_HASTY_LOOK_UP_SECONDS, _PATIENT_LOOK_UP_SECONDS = 3, 30


@dataclass(frozen=True)
class Gateway:
    config_dir: Path
    state_dir: Path
    run_dir: Path
    user: str | None  # the workers'

    @property
    def pid_file(self) -> Path:
        return self.run_dir / "nginx.pid"

    def nginx(self) -> list[str]:
        command = [NGINX, "-e", "stderr", "-p", str(self.run_dir), "-c", str(self.config_dir / "nginx.conf")]
        return command + (["-g", f"user {self.user};"] if self.user else [])

    def addresses(self, routes: Routes, patience_seconds: float) -> dict[str, str]:
        hosts = {host for host, _ in routes.fronts.values()}
        return current_addresses(hosts, self.state_dir, patience_seconds)

    def refresh(self, metrics: Metrics, patience_seconds: float = _HASTY_LOOK_UP_SECONDS) -> bool:
        """Write the groups of nodes. Returns whether nginx has something new to load."""
        routes = Routes.read(self.config_dir)
        addresses = self.addresses(routes, patience_seconds)
        unresolved = [node for node, (host, _) in routes.fronts.items() if host not in addresses]
        metrics.describe(routes.replicas, len(unresolved), read_if_present(Path(routes.shown_certificate)))
        credentials = b"".join(read_if_present(Path(path)) for path in routes.credential_files)
        text = f"# Written by Rackwright, for credentials {hashlib.sha256(credentials).hexdigest()[:16]}.\n"
        text += upstreams(routes, addresses)
        path = self.state_dir / "upstreams.conf"
        # A playbook's reload may have passed while names were looked up, and must not be undone.
        if read_if_present(path) == text.encode() or Routes.read(self.config_dir) != routes:
            return False
        for node in unresolved:
            log.warning(
                "%s gets no requests until its address resolves. Check DNS, or set front_address.", node
            )
        write_atomically(path, text)
        return True


def reload(gateway: Gateway, patience_seconds: float = 20) -> None:
    """nginx tells nobody when it rejects its new settings, so try them first, and await new workers."""
    gateway.refresh(Metrics())
    trial = subprocess.run([*gateway.nginx(), "-t", "-q"], capture_output=True, text=True, errors="replace")
    if trial.returncode:
        raise InputError(
            f"The gateway keeps its old settings. nginx refuses the new ones: {trial.stderr.strip()}"
        )
    try:
        master = int(read_if_present(gateway.pid_file))
        old_workers = _children(master)
        os.kill(master, signal.SIGHUP)
    except (ValueError, ProcessLookupError, FileNotFoundError):
        raise UnavailableError("The gateway does not run. Start rackwright-gateway.service.") from None
    deadline = time.monotonic() + patience_seconds
    while _children(master) <= old_workers:
        if time.monotonic() > deadline:
            raise UnavailableError(
                "The gateway keeps its old settings and keys. Its log says why. Restart it."
            )
        time.sleep(0.02)


def check(gateway: Gateway, nodes: Sequence[str]) -> dict[str, str]:
    """Why the gateway cannot use a node, for each of these that it cannot."""
    routes = Routes.read(gateway.config_dir)
    return reach.problems(routes, gateway.addresses(routes, _PATIENT_LOOK_UP_SECONDS), nodes)


def _children(process_id: int) -> set[str]:
    return set(Path(f"/proc/{process_id}/task/{process_id}/children").read_text().split())


def run(gateway: Gateway, metrics_port: int, refresh_seconds: float) -> int:
    """Returns nginx's exit code."""
    metrics = Metrics()
    gateway.refresh(metrics)
    gateway.pid_file.unlink(missing_ok=True)
    nginx = subprocess.Popen(gateway.nginx(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: nginx.send_signal(signal.SIGQUIT))  # requests may finish
    passer = threading.Thread(target=_pass_log_on, args=[nginx.stdout, metrics], daemon=True)
    passer.start()
    # It writes the file once it listens.
    while nginx.poll() is None and not gateway.pid_file.exists():
        time.sleep(0.02)
    if nginx.poll() is None:
        _serve_metrics(metrics, metrics_port)
        notify_systemd("READY=1")
        threading.Thread(
            target=_follow_changes, args=[gateway, metrics, nginx, refresh_seconds], daemon=True
        ).start()
    exit_code = nginx.wait()
    passer.join(1)
    return exit_code


def _pass_log_on(lines: Iterable[bytes], metrics: Metrics) -> None:
    for line in lines:
        metrics.count(line)
        # nginx would block on its log if this thread ended.
        with suppress(OSError):
            os.write(sys.stdout.fileno(), line)


def _serve_metrics(metrics: Metrics, port: int) -> None:
    try:
        start_http_server(port, "127.0.0.1", metrics.registry)
    except OSError as error:
        log.warning("No metrics on port %d: %s. Set gateway_metrics_port.", port, error.strerror)


def _follow_changes(
    gateway: Gateway, metrics: Metrics, nginx: "subprocess.Popen[bytes]", pause_seconds: float
) -> None:
    while True:
        time.sleep(pause_seconds)
        try:
            if gateway.refresh(metrics, _PATIENT_LOOK_UP_SECONDS):
                log.info("reloading, since an address or a certificate has changed")
                nginx.send_signal(signal.SIGHUP)
        except (RackwrightError, OSError) as error:
            log.warning("%s", error)
