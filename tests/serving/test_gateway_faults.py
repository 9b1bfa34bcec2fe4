"""Nodes that are off or unknown, and certificates that are renewed or revoked, with real nginx."""

import json
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest

from qual.errors import UnavailableError
from rackwright.power.certificates import read_certificate, time_left
from rackwright.power.controller import authority, residents
from rackwright.power.tls import FRONT_NAME, Identity
from rackwright.serving.gateway import keeper, render
from tests.serving.gateway_rig import (
    CHAT,
    KEY,
    WORKERS_USER,
    Rig,
    certify,
    connect,
    eventually,
    exchange,
    question,
)

pytestmark = pytest.mark.slow

TWO_NODES = {"a": {0: "chat"}, "b": {0: "chat"}}
# Its first label is too long, so it fails with no query to a name server.
UNRESOLVABLE = f"{'x' * 64}.invalid"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def controller(rig, *words):
    folders = [f"--config-dir={rig.authority_dir}", f"--run-dir={rig.folder}"]
    command = [sys.executable, "-m", "rackwright.power.controller", *words, *folders]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def days_left(connection):
    with connection.sock:
        pem = ssl.DER_cert_to_PEM_cert(connection.sock.getpeercert(binary_form=True))
    return time_left(read_certificate(pem.encode())).days


def test_a_silent_node_delays_one_request_and_an_unknown_name_none(folder):
    odd_name = 'n$ode "1"; {#é\''
    with socket.create_server(("127.0.0.1", 0)) as silent:
        strangers = {"off": silent.getsockname(), "lost": (UNRESOLVABLE, 7444)}
        with Rig(folder, {odd_name: {0: "chat"}}, strangers) as rig:
            assert set(rig.homes(20)) == {"n%24ode%20%221%22%3B%20%7B%23%C3%A9%27/0"}
            assert rig.log.count('"answers":"504, 200"') in (1, 2), "it is tried again every 10 s"
            assert "lost gets no requests until its address resolves" in rig.log
            silent.close()
            problems = rig.check(odd_name, "off", "lost")
            assert problems.keys() == {"off", "lost"}
            assert "cannot reach the front" in problems["off"]
            assert "cannot resolve" in problems["lost"]
            told = rig.check_in_words(odd_name, "lost")
            assert told.returncode == 1
            assert told.stdout == f"{odd_name}: The gateway reaches it.\nlost: {problems['lost']}\n"


def test_a_reload_that_nginx_does_not_take_is_an_error(folder):
    with Rig(folder, {"a": {0: "chat"}}) as rig, socket.create_server(("127.0.0.1", 0)) as taken:
        rig.port = taken.getsockname()[1]
        rig.configure()
        with pytest.raises(UnavailableError, match="keeps its old settings"):
            keeper.reload(
                keeper.Gateway(folder / "gateway", folder, folder, WORKERS_USER), patience_seconds=0.5
            )


def test_a_node_that_failed_a_moment_ago_is_asked_when_it_is_the_last(folder):
    with Rig(folder, TWO_NODES) as rig:
        rig.fronts["a"].stop()
        eventually(lambda: rig.ask(question(str(len(rig.log)))).replica and '"502, 200"' in rig.log)
        rig.fronts["a"].start()
        rig.engines["b/0"].drain()
        assert set(rig.homes(4)) == {"a/0"}
        for front in rig.fronts.values():
            front.stop()
        assert rig.ask(question()).refusal == (503, "no_ready_replica")


def test_renewed_certificates_are_taken_up_with_no_playbook(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(authority, "CERTIFICATE_LIFETIME", timedelta(days=45))
        rig = Rig(folder, {"a": {0: "chat"}})
        residents.certify(rig.authority_dir, Identity("monitor", "prometheus"), [], -1)
    with rig:
        front, monitor = (
            rig.fronts["a"],
            residents.credentials(rig.authority_dir, Identity("monitor", "prometheus")),
        )
        assert days_left(rig.connect()) == days_left(connect(front.port, monitor.context(), FRONT_NAME)) == 44
        assert controller(rig, "renew")["renewed"] == ["gateway main", "monitor prometheus", "node a"]
        certify(rig.authority_dir, front.folder, Identity("node", "a"))  # as its agent stores one
        assert days_left(connect(front.port, monitor.context(), FRONT_NAME)) > 700
        eventually(lambda: days_left(rig.connect()) > 700)
        assert rig.ask(question()).replica == "a/0"
        assert front.ask(monitor, "GET", "/metrics/model/0").status == 200


def test_a_revoked_node_gets_no_prompt_and_a_revoked_gateway_no_answer(folder):
    with Rig(folder, TWO_NODES) as rig:
        # The node still shows the certificate before its newest.
        held = rig.fronts["a"].own.certificate.read_text()
        certify(rig.authority_dir, rig.fronts["a"].folder, Identity("node", "a")).certificate.write_text(held)
        controller(rig, "revoke", "--node=a")
        eventually(lambda: rig.ask(question(str(len(rig.log)))) and "certificate revoked" in rig.log)
        rig.engines["b/0"].drain()
        eventually(lambda: {rig.ask(question()).status for _ in range(4)} == {503})
        rig.engines["b/0"].make_ready()

        controller(rig, "revoke", "--gateway=main")
        rig.fronts["b"].stop()
        rig.fronts["b"].start()  # with the list that the next run brings
        gateway = residents.credentials(rig.authority_dir, render.IDENTITY)
        assert rig.fronts["b"].ask(gateway, "POST", CHAT, question()).status == 403
        rig.configure()
        eventually(lambda: rig.ask(question()).status == 200)


@pytest.mark.exhaustive
def test_a_front_with_another_sites_certificate_gets_no_prompt(folder):
    with Rig(folder, {"a": {0: "chat"}}) as rig:
        authority.initialize(folder / "other", -1)
        certify(folder / "other", rig.fronts["a"].folder, Identity("node", "a"))
        assert rig.ask(question()).refusal == (503, "no_ready_replica")
        assert rig.asked() == []
        assert "not that of a front of this site" in rig.check("a")["a"]


@pytest.mark.exhaustive
def test_the_users_own_certificate_is_shown_and_a_broken_one_changes_nothing(folder):
    own_ca, odd_folder = folder / "own", folder / 'it\'s "mine"; {#'
    authority.initialize(own_ca, -1)
    residents.certify(own_ca, render.IDENTITY, ["ai.example.invalid"], -1)
    odd_folder.mkdir()
    _, key, certificate = (
        shutil.copy(path, odd_folder) for path in residents.credentials(own_ca, render.IDENTITY)
    )
    trust = ssl.create_default_context(cafile=own_ca / "ca.pem")

    def is_served():
        try:
            connection = connect(rig.port, trust, "ai.example.invalid")
        except ssl.SSLCertVerificationError:
            return False
        return exchange(connection, "POST", CHAT, question(), {"Authorization": f"Bearer {KEY}"}).replica

    with Rig(folder, {"a": {0: "chat"}}) as rig:
        rig.configure(gateway_certificate=certificate, gateway_certificate_key=key)
        eventually(is_served)
        Path(certificate).write_text("damaged")
        refused = rig.reload()
        assert (refused.returncode, certificate in refused.stderr) == (2, True)
        eventually(is_served)
