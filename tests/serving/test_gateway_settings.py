"""The gateway's variables, its clients' keys, and its choice of addresses."""

import socket
import threading
from datetime import timedelta

import pytest

from qual.errors import InputError
from rackwright.power.certificates import read_certificate, server_names_of
from rackwright.power.controller import authority, residents
from rackwright.power.controller.certified import Certified
from rackwright.serving.gateway import addresses, inventory, keys, routes
from rackwright.serving.gateway.fronts import front_endpoint
from rackwright.serving.gateway.render import IDENTITY
from rackwright.serving.gateway.settings import GatewaySettings, read_settings

GIVEN = "a-key-from-the-vault-0123456789"


def settings(**variables):
    defaults = {
        "gateway_port": 8443,
        "gateway_listen_addresses": ["0.0.0.0"],
        "gateway_url": "https://control.example.invalid:8443",
        "gateway_clients": ["default"],
    }
    return read_settings(GatewaySettings, defaults | variables)


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"gateway_clients": ["../up"]}, "gateway_clients, entry 1, name: a name may hold only"),
        ({"gateway_clients": ["pat", "Pat"]}, "names pat twice"),
        ({"gateway_clients": None}, "give a list whose entries are"),
        ({"gateway_clients": {"ci": GIVEN}}, "give a list whose entries are"),
        ({"gateway_clients": [{"ci": GIVEN}]}, "entry 1: give a list"),
        ({"gateway_clients": [{"name": "ci", GIVEN: None}]}, "entry 1: give a list"),
        ({"gateway_clients": [{"name": "ci", "key": f"{GIVEN} x"}]}, "key: a key needs 24 to 512"),
        ({"gateway_clients": [{"name": "ci", "key": None}]}, "key: a key needs 24 to 512"),
        ({"gateway_replace_keys": "defualt"}, "whose keys are generated: default"),
        ({"gateway_url": "http://control.example.invalid"}, "gateway_url: give https://HOST"),
        ({"gateway_url": f"https://pat:{GIVEN}@control.example.invalid"}, "gateway_url: give"),
        ({"gateway_url": "https://control.example.invalid:port"}, "gateway_url: give"),
        ({"gateway_other_names": ["a b"]}, "neither a host name nor an IP address"),
        ({"gateway_listen_addresses": ["0.0.0.0; root /"]}, "gateway_listen_addresses, entry 1"),
        ({"gateway_certificate": "/etc/ssl/own.pem"}, "set both"),
        ({"gateway_certificate": "/$host", "gateway_certificate_key": "/key"}, "with no \\$ in it"),
    ],
)
def test_a_complaint_names_place_and_cure_and_never_a_key(variables, complaint):
    with pytest.raises(InputError, match=complaint) as raised:
        settings(**variables)
    assert GIVEN not in str(raised.value)


def test_the_certificate_names_the_urls_host_and_the_control_host(tmp_path):
    chosen = settings(gateway_url="https://AI.example.invalid/v1/", gateway_other_names="bücher.invalid,::1")
    assert chosen.gateway_url == "https://AI.example.invalid"
    names = chosen.server_names(["the control host", "Control.example.invalid."])
    authority.initialize(tmp_path, -1)
    assert [residents.certify(tmp_path, IDENTITY, each, -1) for each in ([], names, names)] == [
        True,
        True,
        False,
    ]
    own = residents.credentials(tmp_path, IDENTITY)
    assert server_names_of(read_certificate(own.certificate.read_bytes())) == {
        *("ai.example.invalid", "control.example.invalid", "xn--bcher-kva.invalid"),
        *("localhost", "127.0.0.1", "::1"),
    }
    assert own.key.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("is_revoked", "renewed"), [(False, ["gateway main"]), (True, [])])
def test_an_expired_resident_is_renewed_unless_revoked(tmp_path, monkeypatch, is_revoked, renewed):
    authority.initialize(tmp_path, -1)
    with monkeypatch.context() as patch:
        patch.setattr(authority, "CERTIFICATE_LIFETIME", timedelta(hours=-1))
        residents.certify(tmp_path, IDENTITY, [], -1)
    if is_revoked:
        Certified(tmp_path).revoke(IDENTITY)
    assert [residents.renew(tmp_path), residents.renew(tmp_path)] == [renewed, []]


class Site:
    """One gateway, and the machines that run the playbook."""

    def __init__(self, folder):
        self.folder, self.record = folder, keys.KeyRecord()

    def run(self, machine, clients, replace=()):
        chosen = settings(gateway_clients=clients).gateway_clients
        plan = keys.plan_keys(chosen, self.record, self.held(machine), replace)
        keys.store_keys(self.folder / machine, plan)
        self.record = keys.KeyRecord.parse(plan.record.model_dump_json())
        return plan.notes()

    def held(self, machine):
        return keys.read_keys(self.folder / machine)

    def accepts(self, key):
        return keys.hash_of(key) in self.record.hashes.values()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    assert site.run("first", ["pat", "ci"]) == []
    return site


def test_keys_are_made_once_and_kept_private(site):
    held, record = site.held("first"), site.record
    assert all(map(site.accepts, held.values()))
    assert not any(key in record.model_dump_json() for key in held.values())
    assert {path.stat().st_mode & 0o777 for path in (site.folder / "first").iterdir()} == {0o600}
    site.run("first", ["ci", "pat"])
    assert (site.held("first"), site.record) == (held, record)


def test_a_second_machine_replaces_no_key_and_makes_only_new_clients_keys(site):
    [note] = site.run("second", ["pat", "ci", "new"])
    assert "lacks the key of pat, ci" in note
    assert list(site.held("second")) == ["new"]
    assert all(map(site.accepts, (site.held("first") | site.held("second")).values()))


def test_a_removed_clients_key_never_comes_back_from_an_old_file(site):
    old = site.held("first")["ci"]
    site.run("second", ["pat"])
    assert not site.accepts(old)
    site.run("first", ["pat", "ci"])
    assert (site.accepts(old), site.accepts(site.held("first")["ci"])) == (False, True)
    site.run("first", ["pat"])
    assert list(site.held("first")) == ["pat"]


def test_a_replaced_key_stays_replaced_when_the_old_ones_machine_runs(site):
    old = site.held("first")["ci"]
    site.run("second", ["pat", "ci"], replace=["ci"])
    assert "lacks the key of ci" in site.run("first", ["pat", "ci"])[0]
    assert (site.accepts(old), site.accepts(site.held("second")["ci"])) == (False, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_rebuilt_control_host_takes_the_keys_in_the_files_however_they_were_saved(site, encoding):
    held, site.record = site.held("first"), keys.KeyRecord()
    keys.key_file(site.folder / "first", "ci").write_bytes(f"{held['ci']} \r\n".encode(encoding))
    site.run("first", ["pat", "ci"])
    assert all(map(site.accepts, held.values()))


def test_a_given_key_wins_and_is_written_nowhere(site):
    site.run("first", ["pat", {"name": "ci", "key": f"{GIVEN}\n"}])
    assert (site.accepts(GIVEN), list(site.held("first"))) == (True, ["pat"])
    with pytest.raises(InputError, match="a and b have the same key"):
        site.run("first", [{"name": name, "key": GIVEN} for name in "ab"])


def test_a_damaged_record_or_file_is_not_taken_for_a_missing_one(site):
    with pytest.raises(InputError, match="damaged"):
        keys.KeyRecord.parse(b"")
    keys.key_file(site.folder / "first", "ci").write_text("")
    with pytest.raises(InputError, match="holds no key"):
        site.held("first")


@pytest.mark.parametrize("odd_host", ["b", "control"])
def test_a_list_of_clients_that_only_some_hosts_have_is_refused(odd_host):
    hostvars = {"a": {}, "b": {}, "control": {}} | {odd_host: {"gateway_clients": ["pat"]}}
    with pytest.raises(InputError, match=f"gateway_clients differs between a and {odd_host}"):
        inventory.refuse_disagreement(hostvars, ["a", "b"], "control")


def test_nodes_weigh_as_much_as_their_replicas_with_a_working_card():
    plan = {"a": [("chat", [0]), ("chat", [1]), ("big", [])], "b": [("chat", [0, 1])], "c": [("chat", [])]}
    nodes = {
        name: {"replicas": [{"model": m, "gpus": gpus} for m, gpus in own]} for name, own in plan.items()
    }
    assert inventory.count_replicas(nodes) == {"chat": {"a": 2, "b": 1}, "big": {}}


def test_a_front_is_where_the_inventory_says():
    assert front_endpoint({}, "a.invalid") == ("a.invalid", 7444)
    assert front_endpoint({"ansible_host": "b.invalid", "front_port": "9"}, "a.invalid") == ("b.invalid", 9)
    assert routes.endpoint("::1", 9) == "[::1]:9"
    with pytest.raises(InputError, match="front_port"):
        front_endpoint({"front_port": "http"}, "a.invalid")


def test_a_host_keeps_its_address_while_the_name_server_hangs_and_follows_a_move(tmp_path, monkeypatch):
    answers, released = [], threading.Event()

    def getaddrinfo(*_, **__):
        if not answers:
            released.wait()
        return [(0, 0, 0, "", (address, 0)) for address in answers]

    def address_after(*given):
        answers[:] = given
        return addresses.current_addresses(["a.invalid"], tmp_path, 30 if given else 0).get("a.invalid")

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    assert address_after() is None
    assert address_after("::1", "127.0.0.3") == address_after() == "127.0.0.3"
    assert address_after("127.0.0.2", "127.0.0.3") == "127.0.0.3"
    assert address_after("127.0.0.2") == "127.0.0.2"
    released.set()
