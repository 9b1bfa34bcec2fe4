"""What a restore puts on a control host, leaves alone, and refuses."""

import fcntl
import sqlite3
from contextlib import closing

import pytest
from cryptography.fernet import Fernet

from qual.errors import InputError
from rackwright.backup.__main__ import answer
from rackwright.backup.content import Content, Outcome, Places, Request, Survey
from rackwright.backup.operator_side import keys_folder, restore_keys
from rackwright.backup.recovery import obstacles
from rackwright.backup.restoring import restore
from rackwright.backup.snapshot import fleet_in, image_of, register_image, take
from rackwright.power import certificates
from rackwright.power.controller import authority, decisions
from rackwright.power.controller.certified import Certified
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.retired import Retired
from rackwright.power.tls import Credentials, Identity
from rackwright.serving.gateway.keys import KeyRecord, hash_of, read_keys
from tests.power.fakes import share
from tests.site.sites import one_circuit_site

SITE = one_circuit_site("a", "b")
OLD_KEY, NEW_KEY = "rw-" + "o" * 40, "rw-" + "n" * 40


class Host:
    def __init__(self, folder):
        self.folder = folder
        self.places = Places(*(folder / name for name in ("ca", "state", "gateway/clients.json", "replaced")))

    def in_use(self, epoch=100):
        authority.initialize(self.places.authority, -1)
        self.places.state.mkdir()
        fleet = decisions.load_site(Fleet(epoch=epoch), SITE)
        (self.places.state / "register.sqlite").write_bytes(register_image(fleet))
        self.places.key_record.parent.mkdir()
        self.places.key_record.write_text(KeyRecord(hashes={"web": hash_of(OLD_KEY)}).model_dump_json())
        return self

    def read(self, name):
        return (self.places.authority / name).read_text()

    def sign(self, role, name):
        request = certificates.request_if_needed(Credentials.in_folder(self.folder, name), b"")
        return authority.sign(self.places.authority, request.encode(), Identity(role, name))

    def revoke(self, role, name):
        count = Certified(self.places.authority).revoke(Identity(role, name))
        authority.publish_revocations(self.places.authority)
        return count

    def revoked(self):
        certified = Certified(self.places.authority)
        return {certificates.holder_of(certified.newest(key)).name for key in certified.revoked_keys()}

    def backup(self):
        return take(self.places).model_copy(update={"client_keys": {"web": OLD_KEY}})

    def restore(self, content, stop=None, **fields):
        return restore(Request(content=content, site=SITE, **fields), self.places, stop)

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def epoch(self):
        return fleet_in(image_of(self.places.state / "register.sqlite")).epoch


@pytest.fixture
def old(tmp_path):
    return Host(tmp_path / "old").in_use()


@pytest.fixture
def new(tmp_path):
    return Host(tmp_path / "new")


def test_a_bare_host_gets_the_ca_its_records_and_a_new_epoch_once(old, new):
    old.sign("node", "a"), old.sign("operator", "pat"), old.revoke("operator", "pat")
    Retired(old.places.authority).add("gone"), Retired(old.places.authority).add("b")
    trip_key = Fernet.generate_key()
    content = Content.unpacked(Fernet(trip_key).decrypt(answer("take", trip_key, old.places)))
    request = Request(
        content=content, site=SITE, surveys={"a": Survey(share=share(1, epoch=2**42).model_dump_json())}
    )
    outcome = Outcome.model_validate_json(answer("restore", request.model_dump_json().encode(), new.places))

    assert outcome.changed
    assert (new.read("ca.key"), new.revoked(), new.epoch()) == (old.read("ca.key"), {"pat"}, 2**42 + 1)
    assert (new.places.authority / "ca.key").stat().st_mode & 0o777 == 0o600
    assert [path.stem for path in new.places.authority.glob("retired/*")] == ["gone"]  # b is back in use
    assert KeyRecord.parse(new.places.key_record.read_bytes()).hashes == {"web": hash_of(OLD_KEY)}
    before = new.files()
    assert not restore(request, new.places, None).changed
    assert new.files() == before


def test_a_snapshot_has_nothing_of_a_transaction_that_is_under_way(old):
    path = old.places.state / "events.sqlite"
    with closing(sqlite3.connect(path)) as live:
        live.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (v); INSERT INTO t VALUES ('done')")
        live.execute("INSERT INTO t VALUES ('half')")
        (old.folder / "copy").write_bytes(take(old.places).databases["events.sqlite"])
    with closing(sqlite3.connect(old.folder / "copy")) as copy:
        assert copy.execute("SELECT v FROM t").fetchall() == [("done",)]


def test_a_damaged_ca_is_not_backed_up(old):
    (old.places.authority / "ca.key").write_text("")
    with pytest.raises(InputError, match="damaged"):
        take(old.places)


def test_what_happened_after_the_backup_is_learnt_from_the_nodes_and_the_inventory(old, new, tmp_path):
    old.sign("operator", "pat"), old.sign("operator", "kim"), old.sign("node", "gone")
    content = old.backup()
    late_node = old.sign("node", "b")
    old.sign("monitor", "brief"), old.revoke("monitor", "brief"), old.revoke("operator", "pat")
    stranger = Host(tmp_path / "stranger").in_use()
    stranger.sign("operator", "x"), stranger.revoke("operator", "x")
    surveys = {
        "a": Survey(
            node_certificate=stranger.sign("node", "a"), revocation_list=stranger.read("revoked.crl")
        ),
        "b": Survey(node_certificate=late_node, revocation_list=old.read("revoked.crl")),
    }
    notes = "\n".join(new.restore(content, surveys=surveys, retired=["gone"]).notes)
    assert new.revoked() == {"pat", "gone"}
    assert "1 certificates were both issued and revoked after the backup" in notes
    assert (new.revoke("node", "a"), new.revoke("node", "b")) == (None, 1)


def test_on_a_live_host_it_mends_damage_and_undoes_nothing_newer(old):
    old.sign("operator", "pat")
    content, key = old.backup(), old.read("ca.key")
    old.revoke("operator", "pat")
    old.places.key_record.write_text(KeyRecord(hashes={"web": hash_of(NEW_KEY)}).model_dump_json())
    (old.places.authority / "ca.key").write_text("damaged")
    outcome = old.restore(content)
    assert (old.read("ca.key"), old.revoked(), old.epoch(), outcome.working_clients) == (
        key,
        {"pat"},
        100,
        [],
    )
    assert [path.read_text() for path in old.places.replaced.rglob("ca.key")] == ["damaged"]


def test_a_host_that_comes_back_into_use_loses_its_stale_register(old):
    old.restore(old.backup(), surveys={"a": Survey(share=share(1, epoch=200).model_dump_json())})
    assert old.epoch() > 200


def test_another_ca_is_replaced_only_on_request_with_its_controller_stopped_and_is_kept(old, new):
    new.in_use(epoch=2**42)
    with (new.places.state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before, other_key = new.files(), new.read("ca.key")
        with pytest.raises(InputError, match="backup_replace_ca"):
            new.restore(old.backup())
        with pytest.raises(InputError, match="a controller is using it"):
            new.restore(old.backup(), stop=lambda: None, replace_ca=True)
        assert new.files() == before
        new.restore(old.backup(), stop=lock.close, replace_ca=True)
    assert new.read("ca.key") == old.read("ca.key")
    (kept,) = new.places.replaced.iterdir()
    assert kept.stat().st_mode & 0o777 == 0o700
    assert [path.read_text() for path in kept.rglob("ca.key")] == [other_key]
    assert {"register.sqlite", "clients.json"} <= {path.name for path in kept.rglob("*")}


def test_a_client_key_that_was_replaced_since_stays_replaced(old, new):
    outcome = new.restore(old.backup(), held_key_hashes={"web": hash_of(NEW_KEY)})
    record = KeyRecord.parse(new.places.key_record.read_bytes())
    assert record == KeyRecord(hashes={"web": hash_of(NEW_KEY)}, revoked=[hash_of(OLD_KEY)])
    assert outcome.working_clients == []


def test_a_new_ansible_machine_gets_the_clients_keys_and_the_control_host_no_change(old, tmp_path):
    content = old.backup()
    outcome, folder = old.restore(content), keys_folder(tmp_path)
    assert not outcome.changed
    assert restore_keys(tmp_path, content, outcome.working_clients)
    assert read_keys(folder) == {"web": OLD_KEY}
    assert (folder.parent / ".gitignore").exists()
    assert restore_keys(tmp_path, content, outcome.working_clients) == []
    (folder / "web.key").write_text(NEW_KEY)
    restore_keys(tmp_path, content, outcome.working_clients)
    assert [read_keys(each) for each in folder.glob("replaced-*")] == [{"web": NEW_KEY}]


def test_what_stands_in_the_way(old, new):
    new.in_use()

    def said(host, node, **flags):
        flags = {"replace_ca": False, "old_controller_is_off": False} | flags
        return "\n".join(obstacles(old.backup(), ("jump", host), {"a": node}, **flags))

    bare, ours, theirs = (
        Survey(),
        Survey(trusted_ca=old.read("ca.pem")),
        Survey(trusted_ca=new.read("ca.pem")),
    )
    served = ours.model_copy(
        update={"controller_address": "o:1", "controller_certificate": old.read("server.pem")}
    )
    assert said(bare, ours) == ""
    assert said(Survey(own_ca=old.read("ca.pem"), own_certificate=old.read("server.pem")), served) == ""
    assert "still answers the nodes at o:1" in said(bare, served, replace_ca=True, old_controller_is_off=True)
    assert "of another site" in said(bare, theirs)
    assert "jump has another site CA" in said(Survey(own_ca=new.read("ca.pem")), ours)
    assert said(Survey(own_ca=new.read("ca.pem")), theirs, replace_ca=True) == ""
    assert "not known whether the old controller still runs" in said(bare, bare)
    assert said(bare, bare, old_controller_is_off=True) == ""
