"""A real controller, and callers that the test plays."""

import json
import shutil
import socket
import ssl
import tempfile
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from qual.errors import InputError, RackwrightError, UnavailableError
from rackwright.cli.remote import connect_as_operator
from rackwright.power import certificates, locate, operator
from rackwright.power.client import Connection
from rackwright.power.controller import authority
from rackwright.power.display import answers
from rackwright.power.tls import CONTROLLER_NAME, Credentials, Identity
from tests.power.rig import PATIENCE_SECONDS, ControllerProgram, eventually
from tests.site.sites import one_circuit_site

pytestmark = pytest.mark.slow


class Controller(ControllerProgram):
    def holder(self, role, name):
        return self.certify(Credentials.in_folder(self.folder / name, role), Identity(role, name))

    def line(self, credentials):
        return connect(
            f"wss://127.0.0.1:{self.port}/v1/agent",
            ssl=credentials.context(),
            server_hostname=CONTROLLER_NAME,
            proxy=None,
            open_timeout=PATIENCE_SECONDS,
            close_timeout=0,
        )

    def warnings(self):
        return " ".join(self.ask("/v1/status")["warnings"])


@pytest.fixture(scope="module")
def controller():
    """The tests share it, and each has nodes of its own."""
    with tempfile.TemporaryDirectory() as folder, socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        controller = Controller(Path(folder))
        controller.metrics_port = reservation.getsockname()[1]
        with closing(controller.reservation):
            controller.serve("--metrics-listen", f"127.0.0.1:{controller.metrics_port}")
            controller.load(one_circuit_site(*"abcdefghi", watts=99_000))
            yield controller
            controller.kill()


@pytest.fixture
def own_controller():
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(Path(folder))
        with closing(controller.reservation):
            controller.serve()
            yield controller
            controller.kill()


def report(**card):
    card = {"number": None, "bus_id": "x", "name": "x", "limit_watts": 450, "max_watts": 600} | card
    return {"node": "h", "share": None, "cards": [card]}


def exchange(line):
    def answer():
        line.send(json.dumps(report()))
        with suppress(TimeoutError):
            return json.loads(line.recv(0.3))

    return eventually(answer)


def last_words(line):
    """The code and reason with which the controller closes it."""
    try:
        while True:
            line.recv(PATIENCE_SECONDS)
    except ConnectionClosed as closed:
        return (closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else None


def test_each_role_reaches_its_own_routes_only(controller, tmp_path):
    node, pat = controller.holder("node", "a"), controller.holder("operator", "pat")
    monitor = controller.holder("monitor", "prometheus")
    other_site = ControllerProgram(tmp_path)
    other_site.reservation.close()
    stranger = other_site.certify_operator(tmp_path / "stranger")._replace(ca=pat.ca)
    policies = ["/v1/budget", "/v1/emergency", "/v1/maintenance", "/v1/verify-wiring", "/v1/trial"]
    for credentials, path, body, phrase in [
        *(
            (each, path, {"group": "rack1"}, "role operator\\.")
            for each in (node, monitor)
            for path in policies
        ),
        (node, "/v1/status", {}, "role operator or monitor"),
        (pat, "/v1/report", report(), "role node"),
        (pat, "/v1/agent", {}, "role node"),
        (stranger, "/v1/status", {}, "does not answer"),
        (pat._replace(ca=other_site.config / "ca.pem"), "/v1/status", {}, "verify failed"),
    ]:
        with pytest.raises(UnavailableError, match=phrase):
            controller.ask(path, credentials, **body)
    with pytest.raises(InputError, match="Not Found"):
        controller.ask("/forget", pat, node="a")
    with pytest.raises(InputError, match="Extra inputs"):
        controller.ask("/v1/emergency", pat, group="rack1", active=True, wats=900)

    assert controller.ask("/v1/report", controller.holder("node", "b"), **report())["share"]
    nodes = controller.ask("/v1/status", monitor)["nodes"]
    assert (nodes["b"]["online"], nodes["h"]["online"]) == (True, False), "the certificate names the node"
    with closing(Connection("127.0.0.1", controller.metrics_port)) as plain:
        assert b"rackwright_controller_step_seconds_count" in plain.ask("GET", "/metrics")
        with pytest.raises(InputError, match="Not Found"):
            plain.ask("GET", "/v1/status")


def test_a_trial_is_steered_through_one_route(own_controller):
    own_controller.load(one_circuit_site("a", "b"))
    pat = own_controller.holder("operator", "pat")

    def ask(action, **fields):
        return own_controller.ask("/v1/trial", pat, group="rack1", action=action, wait_seconds=0, **fields)

    policy = {"owner": "pats-token", "term_seconds": 3600, "mode": "static"}
    answer = ask("begin", **policy, parked=["b"], budget_watts=3000, extra_reserve_percent=10)
    assert (answer["trial"]["by"], answer["limit_watts"], list(answer["parked"])) == ("pat", 2700, ["b"])
    assert list(answer["pending"]) == ["a", "b"], "no agent runs"
    with pytest.raises(RackwrightError, match="pat is running a trial"):
        ask("begin", **policy | {"owner": "another-token"})
    for bad in ({"term_seconds": 0}, {"extra_reserve_percent": float("nan")}, {"parkd": []}, {"mode": "x"}):
        with pytest.raises(InputError, match="malformed"):
            ask("change", **policy | bad)
    assert ask("change", **policy)["parked"] == {}
    assert ask("silence", owner="pats-token", seconds=120)["trial"]["silent_seconds_left"]
    assert not ask("renew", owner="pats-token")["changed"]
    with pytest.raises(InputError, match="needs a reason"):
        ask("end", owner="pats-token", keep_parked=["b"])
    answer = ask("end", owner="pats-token", keep_parked=["b"], reason="too slow")
    assert (answer["trial"], answer["kept_parked"]) == (None, {"b": "too slow"})
    with closing(own_controller.connect()) as connection:
        assert b'rackwright_node_parked{node="b"} 1' in connection.ask("GET", "/metrics")
    answer = own_controller.ask("/v1/maintenance", pat, node="b", reason=None, wait_seconds=0)
    assert "but it is parked and runs no work: too slow" in next(answers.outcome_lines(answer)).text
    assert ask("release")["parked"] == {}


def test_bad_reports_close_the_line_and_leave_no_trace_in_the_books(controller):
    node = controller.holder("node", "c")
    unasked = report() | {"receipt": {"life": 1, "serial": 1}}
    for text, expected in [
        *((json.dumps(report(limit_watts=each)), "malformed") for each in (float("nan"), -1, "450")),
        (json.dumps(report(number=3)), "malformed"),
        ("[" * 5000, "malformed"),
        (json.dumps(unasked), "absurd"),
    ]:
        with controller.line(node) as line:
            line.send(text)
            code, reason = last_words(line)
        assert (code, expected in reason) == (1008, True)
    with controller.line(node) as line:
        with suppress(ConnectionClosed):
            line.send(json.dumps(report(name="x" * 140_000)))
        last_words(line)
    with pytest.raises(InputError, match="absurd"):
        controller.ask("/v1/report", node, **unasked)
    assert controller.ask("/v1/status")["nodes"]["c"]["gpus"] == []
    assert "c is on, and is refused" in controller.warnings()
    assert len(controller.ask("/v1/events?node=c&kind=alert")["events"]) == 1


def test_a_flood_is_cut_off_and_others_are_served(controller):
    with controller.line(controller.holder("node", "d")) as line, suppress(ConnectionClosed):
        while True:
            line.send(json.dumps(report()))
    assert "d is on, and is refused because it sends over" in controller.warnings()
    hoarder = controller.holder("node", "e")
    with ExitStack() as stack:
        idle = [stack.enter_context(closing(controller.connect(hoarder))) for _ in range(6)]
        for each in idle:
            each.connect()
        with suppress(ConnectionError, ssl.SSLError):
            assert idle[0].sock.recv(1) == b""
    with controller.line(controller.holder("node", "f")) as line:
        assert exchange(line)["share"]


def test_a_newer_line_replaces_the_older_and_a_stranger_gets_no_share(controller):
    node = controller.holder("node", "g")
    with controller.line(node) as older:
        exchange(older)
        with controller.line(node) as newer:
            last_words(older)
            assert exchange(newer)["share"]
    with controller.line(controller.holder("node", "unlisted")) as line:
        assert "not in the controller's inventory" in exchange(line)["note"]
    assert "unlisted is on" in controller.warnings()


def test_a_line_ends_when_its_certificate_does(controller, monkeypatch):
    monkeypatch.setattr(authority, "CERTIFICATE_LIFETIME", timedelta(seconds=4))
    with controller.line(controller.holder("node", "short-lived")) as line:
        assert exchange(line)["note"]

        def has_ended():
            with suppress(ConnectionClosed):
                return not exchange(line)
            return True

        eventually(has_ended)
    assert "sends over" not in controller.warnings().partition("short-lived")[2]


def test_certificates_renew_with_no_restart_and_no_playbook(controller, tmp_path, monkeypatch, capsys):
    def served():
        with closing(controller.connect(own)) as connection:
            connection.connect()
            return certificates.time_left(
                certificates.read_certificate(
                    ssl.DER_cert_to_PEM_cert(connection.sock.getpeercert(True)).encode()
                )
            ).days

    with monkeypatch.context() as patch:
        patch.setattr(authority, "CERTIFICATE_LIFETIME", timedelta(days=10))
        own = controller.certify_operator(tmp_path / operator.FOLDER_NAME)
        (controller.config / "server.pem").unlink()
        authority.initialize(controller.config, -1)
    eventually(lambda: served() == 9)
    hosts = tmp_path / "hosts"
    url = f"https://127.0.0.1:{controller.port}"
    hosts.write_text(f"[control]\njump.invalid power_controller_operator_url={url}\n")

    def status():
        with closing(connect_as_operator([str(tmp_path)])) as connection:
            return connection.ask_json("GET", "/v1/status")

    assert status()
    assert "not signed yet" in capsys.readouterr().err
    assert controller("renew") == {"changed": True, "renewed": ["controller", "operator pat"]}
    another = certificates.request_if_needed(Credentials.in_folder(tmp_path / operator.FOLDER_NAME, "x"), b"")
    with pytest.raises(InputError, match="key of this connection"):
        controller.ask("/v1/certificate", own, csr=another)
    assert status()
    assert operator.certificate_request(own.key.parent, controller.ca_certificate) is None
    eventually(lambda: served() > 700)

    with monkeypatch.context() as patch:
        patch.delattr(locate, "read_inventory")
        assert status(), "the address is remembered"
    hosts.write_text("[control]\njump.invalid power_controller_operator_url=nonsense\n")
    with pytest.raises(InputError, match="not a URL"):
        status()


def test_revocation_is_at_once_and_outlasts_the_register(own_controller):
    controller = own_controller
    controller.load(one_circuit_site(*"abc"))
    a, c = controller.holder("node", "a"), controller.holder("node", "c")
    with controller.line(a) as line:
        exchange(line)
        reserved_watts = controller.ask("/v1/status")["nodes"]["a"]["reserved_watts"]
        assert controller("revoke", "--node", "a") == {"changed": True, "revoked_keys": 1}
        with pytest.raises(ConnectionClosed):
            eventually(lambda: not exchange(line))
    with pytest.raises(InvalidStatus, match="403"):
        controller.line(a)
    assert controller.ask("/v1/status")["nodes"]["a"]["reserved_watts"] == reserved_watts
    assert "it is still on" in controller.attempt("forget", "a").stderr

    controller.kill()
    shutil.rmtree(controller.state)
    controller.serve()
    controller.load(one_circuit_site(*"abc"))
    with pytest.raises(UnavailableError, match="revoked"):
        controller.ask("/v1/certificate", a, csr="")
    assert "a may hold a share" in controller.warnings()

    controller.load(one_circuit_site(*"ab"))
    assert controller("forget", "c") == {"changed": True, "departed": True}
    with pytest.raises(UnavailableError, match="revoked"):
        controller.ask("/v1/report", c, **report())

    revoked_keys = controller("init")["revoked_keys"]
    request = certificates.request_if_needed(a, a.ca.read_bytes(), Identity("node", "a"), revoked_keys)
    a.certificate.write_text(controller("sign", "--node", "a", stdin=request)["certificate"])
    assert controller.ask("/v1/report", a, **report())["share"]


def test_a_register_that_cannot_be_written_gives_out_nothing_and_recovers(controller):
    node = controller.holder("node", "i")
    journal = controller.state / "register.sqlite-journal"
    journal.mkdir()  # SQLite cannot start a transaction
    try:
        with pytest.raises(UnavailableError, match="cannot write"):
            controller.ask("/v1/report", node, **report())
        with pytest.raises(UnavailableError, match="cannot write"):
            controller.ask("/v1/budget", group="rack1", watts=50_000)
    finally:
        journal.rmdir()
    assert controller.ask("/v1/report", node, **report())["share"]
