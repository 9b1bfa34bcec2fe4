"""What goes wrong at a BMC, and what is left afterwards."""

import pytest
import requests

from qual.errors import InputError
from rackwright.install.media_server import MediaServer
from tests.install.ami import PASSWORD
from tests.install.machines import OS_DISK, reserved_port, write
from tests.install.sites import CONTROL, NODE

slow = pytest.mark.slow


@pytest.mark.parametrize(("pin", "cause"), [("", "is not trusted"), ("ab" * 32, "is not the pinned one")])
def test_an_unknown_certificate_gets_no_password(site, pin, cause):
    site.node["install_os_bmc_fingerprint"] = pin
    outcome = site.install()
    assert (outcome.result, site.bmc.logins) == ("failed", [])
    assert cause in outcome.detail
    assert f'install_os_bmc_fingerprint: "{site.certificate[2]}"' in outcome.detail


def test_a_wrong_password_is_tried_once(site):
    site.node["install_os_bmc_password"] = "guess"
    assert "Check install_os_bmc_user and install_os_bmc_password" in site.install().detail
    assert site.bmc.logins.count(b"admin:guess") == 1  # BMCs lock an account after a few


def test_a_machine_that_is_on_is_left_alone_unless_that_is_allowed(site):
    site.bmc.power = "On"
    outcome = site.install()
    assert (outcome.result, site.bmc.writes) == ("refused", [])
    assert "-e install_os_power_off=true" in outcome.detail


@slow
def test_a_machine_that_ignores_its_power_button_is_forced_off(site):
    site.bmc.power = "On"
    site.bmc.faults.add("settings_advertised")
    site.node["install_os_bmc_timeout_seconds"] = 1
    assert site.install(power_off=True).result == "installed"
    resets = [body["ResetType"] for path, body in site.bmc.writes if path.endswith("Reset")]
    assert resets == ["GracefulShutdown", "ForceOff", "On", "On"]


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("no_media", "offers no virtual CD"),
        ("nfs_only", "takes only NFS or CIFS"),
        pytest.param("cannot_open", "a restart after a failed attempt", marks=slow),
    ],
)
def test_a_bmc_that_cannot_take_the_image_costs_no_running_system(site, fault, cure):
    old_key = site.give_system(NODE)
    site.bmc.faults.add(fault)
    site.node["install_os_bmc_timeout_seconds"] = 1
    outcome = site.install(power_off=True)
    assert (outcome.result, site.bmc.power, site.known_hosts.read_text()) == ("failed", "On", old_key)
    assert cure in outcome.detail
    assert "install_os_method to usb" in outcome.detail
    assert all(
        secret not in outcome.detail for offer in site.bmc.offers for secret in (offer["Password"], PASSWORD)
    )
    assert site.is_tidy()


@slow
@pytest.mark.parametrize(
    "hiccups", [["denied", None, None], [*["garbled"] * 3, None, None]], ids=["a stray 401", "broken TLS"]
)
def test_a_busy_bmc_does_not_cost_the_installer_its_cd(site, hiccups):
    site.bmc.hiccups = list(hiccups)
    outcome = site.install()
    assert (outcome.result, outcome.detail, site.bmc.hiccups) == ("installed", "", [])


@slow
def test_machines_share_the_image_server_and_one_failure_stops_no_other(site):
    site.add("broken", {"ID_SERIAL": "Example_B100", "ID_SERIAL_SHORT": "B100"})
    site.bmcs["broken"].faults.add("nfs_only")
    outcomes = site.install_all(["broken", CONTROL, NODE])
    assert [each.result for each in outcomes] == ["failed", "installed", "installed"]
    assert (site.control.erased, site.machine.erased) == (["Example_CONTROL01"], [OS_DISK["ID_SERIAL"]])
    assert len({line.split()[2] for line in site.known_hosts.read_text().splitlines()}) == 2
    assert site.is_tidy()


@slow
def test_a_cd_that_comes_too_late_is_missed_and_the_old_key_stays(site):
    old_key = site.give_system(NODE)
    site.bmc.power, site.bmc.settle_seconds = "Off", 3600
    site.node |= {"install_os_media_settle_seconds": 0, "install_os_timeout_seconds": 1}
    outcome = site.install()
    assert (outcome.result, site.machine.erased) == ("failed", [])
    assert "never read" in outcome.detail
    assert old_key in site.known_hosts.read_text()
    assert site.is_tidy()


@slow
def test_an_install_whose_end_was_not_seen_is_finished_without_erasing_again(site):
    site.bmc.faults.add("stuck_cd")
    site.node["install_os_bmc_timeout_seconds"] = 1
    outcome = site.install()
    assert outcome.result == "failed"
    assert "Eject it on the BMC's web page" in outcome.detail
    assert "Then power the machine on" in outcome.detail
    assert not list(site.images.rglob("*.iso"))
    site.machine.boot_disk()
    assert site.install(power_off=True).result == "installed"
    assert site.machine.erased == [OS_DISK["ID_SERIAL"]]


def test_an_image_is_served_only_under_its_name_with_its_login_while_it_is_offered(tmp_path):
    image, _ = write(tmp_path / "a1.iso", b"0123456789"), write(tmp_path / "other.iso", b"")
    with reserved_port() as reservation, requests.Session() as session:
        session.trust_env = False
        server = MediaServer("http", *reservation.getsockname())
        with server.running():
            with server.offering(image) as offer:
                assert session.get(offer.url).status_code == 401
                assert session.get(offer.url, auth=(offer.user, "guess")).status_code == 401
                session.auth = offer.user, offer.password
                assert session.head(offer.url).headers["Content-Length"] == "10"
                assert not offer.was_read
                assert session.get(offer.url, headers={"Range": "bytes=2-4"}).content == b"234"
                assert session.get(offer.url, headers={"Range": "bytes=10-"}).status_code == 416
                assert session.get(f"{server.url}/other.iso").status_code == 404
            assert session.get(offer.url).status_code == 404
            with pytest.raises(InputError, match="Free the port"), server.running():
                pass
        with pytest.raises(requests.ConnectionError):
            session.get(offer.url)
