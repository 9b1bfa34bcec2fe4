"""A gateway and fronts on loopback, with real nginx and the product's settings, before fake engines."""

import http.client
import json
import os
import re
import select
import shutil
import signal
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import openai
import pytest

from rackwright.power import certificates
from rackwright.power.controller import authority, residents
from rackwright.power.tls import FRONT_NAME, Credentials, Identity
from rackwright.serving.gateway import keeper, keys, render
from rackwright.serving.gateway.settings import FrontSettings, GatewaySettings

KEY = "rw-a-key-that-only-these-tests-use"
CHAT = "/v1/chat/completions"
# Root's workers could not enter pytest's folders as anyone else.
WORKERS_USER = "root" if os.geteuid() == 0 else None


def require_nginx():
    if not (shutil.which(keeper.NGINX) and Path("/usr/lib/nginx/modules/ngx_http_js_module.so").exists()):
        reason = "needs nginx with njs: apt-get install nginx libnginx-mod-http-js"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f".{name}").write_text(text)
        (folder / f".{name}").replace(folder / name)


def question(text="Hello", model="chat", **more):
    return {"model": model, "messages": [{"role": "user", "content": text}], **more}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def replica(self):
        assert self.status == 200, self
        return self.headers["X-Rackwright-Replica"]

    @property
    def refusal(self):
        assert self.headers["Content-Type"] == "application/json"
        error = json.loads(self.body)["error"]
        assert error.keys() == {"message", "type", "param", "code"}
        return self.status, error["code"]


def connect(port, context, server_name):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.connect()
    connection.sock = context.wrap_socket(connection.sock, server_hostname=server_name)
    return connection


def exchange(connection, method, path, body, headers):
    with closing(connection):
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


class _EngineHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._answer(200, f"{self.path} of {self.server.name}".encode())

    def do_POST(self):
        engine, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        engine.requests.append((self.path, dict(self.headers), body))
        if engine.status is None:
            self.close_connection = True  # as when the request kills it
        elif engine.status == 200 and re.search(rb'"stream": ?true', body[:200] + body[-200:]):
            try:
                self._stream()
            except ConnectionError:  # the client left before the first bytes
                engine.abandoned.set()
        elif b"wait for me" not in body[:200] or self._wait(engine.go_on):
            self._answer(engine.status, b'{"choices": []}')

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self):
        """The second event waits for the test, so a buffering proxy would never deliver the first."""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if not self._wait(self.server.prompt_read):
            self.close_connection = True
            return
        for chunk in self.server.opening:
            self._chunk(chunk)
        self._event("first")
        if self._wait(self.server.go_on) and self.server.status == 200:
            self._event("second")
            self.wfile.write(b"0\r\n\r\n")
        self.close_connection = True

    def _event(self, text):
        event = f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': text}}]})}\n\n"
        self._chunk(event.encode())

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _wait(self, event):
        while not event.is_set():
            if select.select([self.connection], [], [], 0.01)[0]:
                self.server.abandoned.set()
                return False
        return True


class Engine(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, models_dir, slot, model, name):
        self.name, self.model, self._ready = name, model, models_dir / "ready" / str(slot)
        self.socket_path = models_dir / str(slot) / "engine.sock"
        self.socket_path.parent.mkdir(parents=True)
        super().__init__(str(self.socket_path), _EngineHandler)
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def reset(self):
        self.status, self.requests = 200, []
        self.go_on, self.abandoned = threading.Event(), threading.Event()
        self.prompt_read, self.opening = threading.Event(), []
        self.prompt_read.set()
        self.make_ready()

    def make_ready(self, model=None):
        write_files(self._ready.parent, {self._ready.name: f"{model or self.model}\n"})

    def drain(self):
        self._ready.unlink()


class Front:
    def __init__(self, folder, name, authority_dir, exporters):
        self.folder, self.name, self.port = folder, name, free_port()
        self._authority_dir, self._exporters = authority_dir, exporters
        self.own = certify(authority_dir, folder, Identity("node", name))
        self.waiting_dir = folder / "waiting"
        self.waiting_dir.mkdir()
        self.start()

    def start(self):
        settings = FrontSettings(
            front_port=self.port, front_listen_addresses=["127.0.0.1"], front_exporters=self._exporters
        )
        trust = [(self._authority_dir / name).read_text() for name in ("ca.pem", authority.REVOCATION_LIST)]
        places = render.FrontPlaces(self.own.certificate, self.own.key, self.folder, self.waiting_dir)
        write_files(self.folder, render.front_files(settings, self.name, *trust, places))
        self._process = subprocess.Popen(
            keeper.Gateway(self.folder, self.folder, self.folder, WORKERS_USER).nginx()
        )
        eventually(lambda: listens(self.port))

    def reload(self):
        """Returns once there are new workers."""

        def workers():
            listing = ["ps", "-o", "pid=", "--ppid", str(self._process.pid)]
            return set(subprocess.run(listing, capture_output=True).stdout.split())

        before = workers()
        self._process.send_signal(signal.SIGHUP)
        eventually(lambda: workers() - before)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def ask(self, holder, method, path, body=None):
        context = holder.context() if holder else ssl.create_default_context(cafile=self.own.ca)
        return exchange(
            connect(self.port, context, FRONT_NAME), method, path, body, {"X-Rackwright-Model": "chat"}
        )


def certify(authority_dir, folder, identity):
    folder.mkdir(exist_ok=True)
    own = Credentials.in_folder(folder, identity.role)._replace(ca=authority_dir / "ca.pem")
    own.certificate.unlink(missing_ok=True)
    request = certificates.request_if_needed(own, own.ca.read_bytes(), identity)
    own.certificate.write_text(authority.sign(authority_dir, request.encode(), identity))
    return own


class Rig(ExitStack):
    """`models` holds each node's model by slot. `strangers` are more nodes of "chat", by host and port."""

    def __init__(self, folder, models, strangers=None, exporters=None):
        require_nginx()
        super().__init__()
        self.folder, self.authority_dir = folder, folder / "ca"
        self.port, self.metrics_port = free_port(), free_port()
        self.fronts, self.engines, self.replicas = {}, {}, {}
        authority.initialize(self.authority_dir, -1)
        with ExitStack() as started:
            for number, (node, slots) in enumerate(models.items()):
                self._add_node(started, folder / str(number), node, slots, exporters or {})
            self.endpoints = {name: ("127.0.0.1", front.port) for name, front in self.fronts.items()}
            for node, endpoint in (strangers or {}).items():
                self.endpoints[node], self.replicas["chat"][node] = endpoint, 1
            self.configure()
            self._start_gateway(started)
            self.push(started.pop_all())

    def _add_node(self, started, folder, node, slots, exporters):
        self.fronts[node] = Front(folder, node, self.authority_dir, exporters)
        started.callback(self.fronts[node].stop)
        for slot, model in slots.items():
            engine = self.engines[f"{node}/{slot}"] = Engine(folder, slot, model, f"{node}/{slot}")
            started.enter_context(engine)
            started.callback(engine.shutdown)
            counts = self.replicas.setdefault(model, {})
            counts[node] = counts.get(node, 0) + 1

    def _start_gateway(self, started):
        output = started.enter_context((self.folder / "log").open("wb"))
        command = self._command("run", f"--metrics-port={self.metrics_port}", "--refresh=0.1")
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
        started.callback(process.wait)
        started.callback(os.killpg, process.pid, signal.SIGKILL)
        eventually(lambda: listens(self.metrics_port) or process.poll() is not None)
        assert process.poll() is None, self.log

    def configure(self, clients=None, **variables):
        settings = GatewaySettings(
            gateway_port=self.port,
            gateway_listen_addresses=["127.0.0.1"],
            gateway_url="https://models.example.invalid",
            gateway_clients=clients or [{"name": "team", "key": KEY}],
            **variables,
        )
        residents.certify(self.authority_dir, render.IDENTITY, settings.server_names([]), -1)
        record = keys.plan_keys(settings.gateway_clients, keys.KeyRecord(), {}).record
        places = render.GatewayPlaces(self.authority_dir, self.folder)
        files = render.gateway_files(settings, self.endpoints, self.replicas, places)
        write_files(self.folder / "gateway", files | render.key_files(record))

    def _command(self, *words):
        folders = [
            f"--config-dir={self.folder}/gateway",
            f"--state-dir={self.folder}",
            f"--run-dir={self.folder}",
        ]
        user = [f"--user={WORKERS_USER}"] if WORKERS_USER and words[0] != "check" else []
        return [sys.executable, "-m", "rackwright.serving.gateway", *words, *folders, *user]

    def check(self, *nodes):
        told = subprocess.run(self._command("check", "--json", *nodes), capture_output=True).stdout
        return json.loads(told)["problems"]

    def check_in_words(self, *nodes):
        return subprocess.run(self._command("check", *nodes), capture_output=True, text=True)

    def reload(self):
        return subprocess.run(self._command("reload"), capture_output=True, text=True)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def trust(self):
        """As strict as Python 3.13 is by default."""
        context = ssl.create_default_context(cafile=self.authority_dir / "ca.pem")
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    def connect(self):
        return connect(self.port, self.trust(), "models.example.invalid")

    def ask(self, body=None, path=CHAT, method="POST", key=KEY, headers=None):
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | (headers or {})
        return exchange(self.connect(), method, path, body, headers)

    def client(self):
        http_client = openai.DefaultHttpxClient(verify=self.trust(), trust_env=False)
        url = f"https://127.0.0.1:{self.port}/v1"
        return openai.OpenAI(base_url=url, api_key=KEY, http_client=http_client, max_retries=0, timeout=30)

    def homes(self, count, model="chat"):
        """The replica of each of so many conversations."""
        return [self.ask(question(f"topic {number}", model)).replica for number in range(count)]

    def asked(self):
        return [engine for engine in self.engines.values() if engine.requests]
