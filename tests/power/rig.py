"""A real controller and real agents as processes on loopback, the agents on the simulated driver."""

import json
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from rackwright.lab.simulator.environment import STATE_VARIABLE, simulated_environment
from rackwright.lab.simulator.node import SimulatedNode
from rackwright.lab.simulator.state import read_gpus, set_load
from rackwright.power import certificates, operator
from rackwright.power.client import AdminConnection, TlsConnection
from rackwright.power.controller import authority
from rackwright.power.tls import Credentials, Identity
from tests.power import fake_systemd

PATIENCE_SECONDS = 60
_EACH_CARD = """
from pynvml import *
nvmlInit()
for card in map(nvmlDeviceGetHandleByIndex, {indices}):
    {statement}
"""


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Program:
    """One of the two commands, with its folders and at most one daemon."""

    def __init__(self, module, folder, environment=()):
        self.folder = folder
        self.config, self.state = folder / "config", folder / "state"
        self.config.mkdir(parents=True)
        self.command = [sys.executable, "-m", module, "--config-dir", self.config, "--state-dir", self.state]
        self.environment = os.environ | dict(environment)
        self.daemon = None

    def attempt(self, *arguments, stdin=""):
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            input=stdin,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE_SECONDS,
            check=False,
        )

    def __call__(self, *arguments, stdin=""):
        result = self.attempt(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def start(self, *arguments, log=None):
        """Returns when it tells systemd, played here, that it is ready."""
        path = self.folder / "notify"
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(str(path))
            environment = self.environment | {"NOTIFY_SOCKET": str(path)}
            self.daemon = subprocess.Popen([*self.command, *map(str, arguments)], env=environment, stderr=log)
            eventually(lambda: select.select([systemd], [], [], 0)[0] or self.daemon.poll() is not None)
            assert self.daemon.poll() is None, "it ended"
            assert b"READY=1" in systemd.recv(100)

    def kill(self):
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()


class ControllerProgram(Program):
    def __init__(self, folder):
        super().__init__("rackwright.power.controller", folder)
        self.command += ["--run-dir", folder / "run"]
        self.ca_certificate = authority.initialize(self.config, -1)[1]
        # Held for the whole test, so that no stranger can take the port while the controller is down.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]

    def serve(self, *options, log=None):
        self.start("serve", "--listen", "127.0.0.1", "--port", self.port, *options, log=log)

    def certify(self, own, identity):
        """As `csr` and `sign` do, without the time that two processes take."""
        own.key.parent.mkdir(parents=True, exist_ok=True)
        request = certificates.request_if_needed(own, self.ca_certificate.encode(), identity)
        own.ca.write_text(self.ca_certificate)
        own.certificate.write_text(authority.sign(self.config, request.encode(), identity))
        return own

    def certify_operator(self, folder):
        return self.certify(operator.credentials(folder), Identity("operator", "pat"))

    def connect(self, credentials=None):
        """With no credentials, to the admin socket."""
        if credentials is None:
            return AdminConnection(self.folder / "run", PATIENCE_SECONDS)
        return TlsConnection("127.0.0.1", self.port, credentials, PATIENCE_SECONDS)

    def ask(self, path, credentials=None, /, **body):
        with closing(self.connect(credentials)) as connection:
            if body:
                return connection.ask_json("POST", path, json.dumps(body).encode())
            return connection.ask_json("GET", path)

    def load(self, site):
        return self.ask("/site", **site.model_dump(mode="json"))


class AgentProgram(Program):
    def __init__(self, folder, name, controller, faults=None):
        self.node = SimulatedNode.model_validate(
            {"gpus": [{"model": "rtx4090", "power_limit_watts": 500, "faults": faults or {}}] * 4}
        )
        super().__init__("rackwright.agent", folder)
        self.limits_socket, self.log = folder / "limits.sock", folder / "log"
        self.boot()
        fake_systemd.install(folder / "stand-ins")  # first on its PATH
        address = {"host": "127.0.0.1", "port": controller.port}
        (self.config / "agent.json").write_text(
            json.dumps({"format": 1, "node": name, "controller": address})
        )
        self.credentials = controller.certify(
            Credentials.in_folder(self.config, "node"), Identity("node", name)
        )

    def boot(self, persistent=range(4)):
        self.kill()
        self.environment = os.environ | simulated_environment(self.node, self.folder)
        self.on_each_card("nvmlDeviceSetPersistenceMode(card, 1)", persistent)

    def watch_health(self, port):
        """On the simulated host, as after site.yml. Before `run`."""
        path, root = self.config / "agent.json", self.environment["QUAL_HOST_ROOT"]
        health = {"host_root": root, "service_dir": str(self.folder), "metrics_port": port}
        path.write_text(json.dumps(json.loads(path.read_text()) | {"health": health}))
        (modinfo := self.folder / "stand-ins/modinfo").write_text("#!/bin/sh\necho 590.48.01\n")
        modinfo.chmod(0o755)

    def run(self):
        with self.log.open("a") as log:
            self.start("run", "--limits-socket", self.limits_socket, log=log)

    def on_each_card(self, statement, indices=range(4)):
        code = _EACH_CARD.format(statement=statement, indices=indices)
        subprocess.run([sys.executable, "-c", code], env=self.environment, check=True)

    def limits(self):
        return {gpu.limit_watts for gpu in self.cards()}

    def cards(self):
        """From the simulated hardware, not from the agent."""
        return read_gpus(Path(self.environment[STATE_VARIABLE]))

    def work(self, numbers=range(4), watts=600):
        set_load(Path(self.environment[STATE_VARIABLE]), numbers, watts)


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.controller = ControllerProgram(folder / "controller")
        self.agents = []

    def agent(self, name, faults=None):
        self.agents.append(AgentProgram(self.folder / name, name, self.controller, faults))
        return self.agents[-1]

    def close(self):
        for program in (*self.agents, self.controller):
            program.kill()
        self.controller.reservation.close()
