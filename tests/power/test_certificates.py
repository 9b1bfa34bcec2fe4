from datetime import timedelta

import pytest

from qual.errors import InputError
from rackwright.power import certificates, operator
from rackwright.power.controller import authority
from rackwright.power.controller.certified import Certified
from rackwright.power.tls import Credentials, Identity


def snapshot(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture
def site(tmp_path):
    assert authority.initialize(tmp_path / "site", -1)[0]
    return tmp_path / "site"


def test_keys_are_private_and_a_second_init_changes_nothing(site):
    before = snapshot(site)
    assert authority.initialize(site, -1) == (False, (site / "ca.pem").read_text())
    assert snapshot(site) == before
    assert [(site / key).stat().st_mode & 0o777 for key in ("ca.key", "server.key")] == [0o600, 0o640]


@pytest.mark.parametrize("file", ["ca.key", "ca.pem"])
def test_a_damaged_ca_is_never_replaced(site, file):
    (site / file).write_text("damaged")
    before = snapshot(site)
    with pytest.raises(InputError, match="backup"):
        authority.initialize(site, -1)
    assert snapshot(site) == before


def test_a_server_certificate_near_expiry_is_renewed_by_the_same_ca(site, monkeypatch):
    ca, old = (site / "ca.pem").read_text(), (site / "server.pem").read_text()
    monkeypatch.setattr(certificates, "RENEW_BEFORE", authority.CERTIFICATE_LIFETIME + timedelta(days=1))
    assert authority.initialize(site, -1) == (True, ca)
    assert (site / "server.pem").read_text() != old


def test_a_node_asks_again_for_another_name_key_or_ca(site, tmp_path):
    own, ca = Credentials.in_folder(tmp_path, "node"), (site / "ca.pem").read_bytes()
    identity = Identity("node", "a-name-too-long-for-a-common-name." * 3 + "invalid")
    request = certificates.request_if_needed(own, ca, identity)
    own.certificate.write_text(authority.sign(site, request.encode(), identity))
    assert Certified(site).nodes() == {identity.name}
    assert certificates.request_if_needed(own, ca, identity) is None
    assert certificates.request_if_needed(own, ca, Identity("node", "renamed"))
    assert certificates.request_if_needed(
        own, authority.initialize(tmp_path / "other", -1)[1].encode(), identity
    )
    own.key.unlink()
    assert certificates.request_if_needed(own, ca, identity)


def test_operator_credentials_are_written_once_and_ignored_by_git(site, tmp_path):
    folder, ca = tmp_path / ".operator", (site / "ca.pem").read_text()
    request = operator.certificate_request(folder, ca)
    with pytest.raises(InputError, match="does not belong"):
        operator.store_certificate(folder, (site / "server.pem").read_text(), ca)
    operator.store_certificate(
        folder, authority.sign(site, request.encode(), Identity("operator", "pat")), ca
    )
    before = snapshot(folder)
    assert operator.certificate_request(folder, ca) is None
    assert snapshot(folder) == before
    assert (folder / ".gitignore").read_text() == "*\n"
    assert operator.certificate_request(folder, authority.initialize(tmp_path / "other", -1)[1])


def certify(site, folder, identity):
    folder.mkdir(exist_ok=True)
    own, revoked_keys = Credentials.in_folder(folder, "own"), Certified(site).revoked_keys()
    request = certificates.request_if_needed(own, (site / "ca.pem").read_bytes(), identity, revoked_keys)
    own.certificate.write_text(authority.sign(site, request.encode(), identity))
    return request.encode()


def test_a_revoked_key_is_never_signed_again_and_its_holder_makes_another(site, tmp_path):
    node, certified = Identity("node", "a"), Certified(site)
    first, second = (certify(site, tmp_path / name, node) for name in ("first", "reinstalled"))
    certify(site, tmp_path / "namesake", Identity("operator", "a"))
    assert [certified.revoke(node), certified.revoke(node)] == [2, 0]
    assert certified.revoke(Identity("node", "b")) is None
    assert certified.nodes() == {"a"}, "it may still be on"
    for request in (first, second):
        with pytest.raises(InputError, match="revoked"):
            authority.sign(site, request, node)
    certify(site, tmp_path / "first", node)
    assert (len(certified.revoked_keys()), len(list(certified.issued()))) == (2, 4)


def test_two_names_never_share_a_key(site, tmp_path):
    request = certify(site, tmp_path, Identity("node", "a"))
    with pytest.raises(InputError, match="that of node a"):
        authority.sign(site, request, Identity("operator", "a"))
    certify(site, tmp_path, Identity("node", "renamed"))
    assert Certified(site).nodes() == {"a", "renamed"}


def test_only_what_is_due_and_still_holds_is_renewed(site, tmp_path, monkeypatch):
    def certify_for(name, days):
        with monkeypatch.context() as patch:
            patch.setattr(authority, "CERTIFICATE_LIFETIME", timedelta(days=days))
            certify(site, tmp_path / name, Identity("node", name))

    certify_for("under-an-old-ca", 45)
    for name in ("ca.key", "ca.pem"):
        (site / name).unlink()
    authority.initialize(site, -1)
    for name, days in {"due": 45, "young": 90, "expired": -0.5, "revoked": 45}.items():
        certify_for(name, days)
    Certified(site).revoke(Identity("node", "revoked"))
    assert [authority.renew(site), authority.renew(site)] == [["node due"], []]


def test_what_is_not_a_signing_request_is_refused(site):
    with pytest.raises(InputError, match="not a signing request"):
        authority.sign(site, b"hello", Identity("node", "a"))
