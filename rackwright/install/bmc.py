"""Power, boot order and the virtual CD of one machine, with what AMI's MegaRAC does differently."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from http import HTTPStatus
from typing import Any

import sushy
from sushy import exceptions

from qual.errors import RackwrightError, UnavailableError
from rackwright.install.media_server import Offer
from rackwright.install.redfish import USE_A_STICK, connect, explained
from rackwright.install.settings import NodeSettings
from rackwright.install.waiting import Patience

# In this order. Until both have taken effect, the BMC lists no CD.
_AMI_MEDIA_ACTIONS = {
    "#AMIVirtualMedia.EnableRMedia": {"RMediaState": "Enable"},
    "#AMIVirtualMedia.ConfigureCDInstance": {"CDInstance": 1},
}
_AMI_USE_SETTINGS = "OperationSupportedInFutureStateURI"
# sushy reports only its last attempt, which has no ETag, or that the settings do not exist yet.
_MAY_HIDE_IT = (HTTPStatus.PRECONDITION_FAILED, HTTPStatus.PRECONDITION_REQUIRED, HTTPStatus.NOT_FOUND)
# Few, since a BMC locks an account after several refused logins.
_POWER_READ_ATTEMPTS, _POWER_READ_PAUSE_SECONDS = 3, 1
_CD_TYPES = {sushy.VirtualMediaType.CD, sushy.VirtualMediaType.DVD}
_BOOT_FROM_CD = {
    "target": sushy.BootSource.CD,
    "enabled": sushy.BootSourceOverrideEnabled.ONCE,
    "mode": sushy.BootSourceOverrideMode.UEFI,
}


class Bmc:
    def __init__(self, settings: NodeSettings, patience: Patience) -> None:
        """Only reads."""
        self._settings, self._patience = settings, patience
        self._drive: Any = None
        with explained(
            settings, "describe the machine", "Check that install_os_bmc names a Redfish service."
        ):
            self._connector, self._system = connect(settings)
            if not self._find_drive() and not self._ami_actions():
                raise RackwrightError(
                    f"The BMC offers no virtual CD. It may need a licence; or {USE_A_STICK}."
                )

    def is_off(self) -> bool:
        return self._power_is(sushy.PowerState.OFF)

    def power_off(self) -> None:
        """Politely first: the system's other disks outlive the install. AMI has no power cycle."""
        with explained(self._settings, "power the machine off"):
            for reset in (sushy.ResetType.GRACEFUL_SHUTDOWN, sushy.ResetType.FORCE_OFF):
                if reset in self._system.get_allowed_reset_system_values():
                    self._when_ready(self._system.reset_system, reset)
                    if self._wait(self.is_off):
                        return
        raise UnavailableError("The machine stays on. Power it off yourself, and run again.")

    def power_on(self) -> None:
        with explained(self._settings, "power the machine on"):
            self._when_ready(self._system.reset_system, sushy.ResetType.ON)

        def is_on() -> bool:
            with suppress(UnavailableError):  # a BMC is at its busiest while the machine starts
                return self._power_is(sushy.PowerState.ON)
            return False

        if not (self._wait(is_on) or self._power_is(sushy.PowerState.ON)):
            raise UnavailableError("The machine stays off. Check its supplies, and the BMC's event log.")

    def insert(self, offer: Offer) -> None:
        server, _, _ = offer.url.rpartition("/")
        cure = (
            f"It must reach {server}: check firewalls and install_os_media_address. AMI's BMCs need port "
            "443, and a restart after a failed attempt. Old firmware takes only NFS or CIFS: update it, or "
            f"{USE_A_STICK}."
        )
        with explained(self._settings, "enable its virtual CD"):
            self._drive = self._find_drive() or self._enable_drive()
        self.eject()
        with explained(self._settings, "attach the image", cure, offer.password):
            self._when_ready(self._insert, offer)
            if not self._wait(self._is_inserted):
                raise UnavailableError(f"The BMC did not attach the image. {cure}")

    def eject(self) -> None:
        if self._drive is None:
            return
        cure = "Eject it on the BMC's web page."
        with explained(self._settings, "eject the image", cure):
            # A drive that failed to open its image still names it.
            if self._is_inserted() or self._drive.image:
                self._drive.eject_media()
            # Not with the run's patience, since an interrupted run ejects too.
            if not Patience().until(lambda: not self._is_inserted(), self._settings.bmc_timeout_seconds):
                raise UnavailableError(f"The BMC did not eject the image. {cure}")

    def boot_from_cd_once(self) -> None:
        """The machine must be off: AMI answers 503 while it runs."""
        with explained(self._settings, "set the boot device"):
            self._when_ready(self._set_boot, _BOOT_FROM_CD)

    def cancel_boot_from_cd(self) -> None:
        """If it can. With an empty drive, firmware goes on to the next device anyway."""
        with suppress(exceptions.SushyError):
            self._set_boot({"enabled": sushy.BootSourceOverrideEnabled.DISABLED})

    def _set_boot(self, boot: Mapping[str, Enum]) -> None:
        """sushy uses a settings resource only if that shows the fields. AMI's may not, until written."""
        self._system.refresh()
        try:
            self._system.set_system_boot_options(**boot)
        except exceptions.HTTPError as error:
            if _AMI_USE_SETTINGS not in json.dumps(error.body) and error.status_code not in _MAY_HIDE_IT:
                raise
            fields = {f"BootSourceOverride{name.title()}": choice.value for name, choice in boot.items()}
            try:
                self._patch(f"{self._system.path.rstrip('/')}/SD", {"Boot": fields})
            except exceptions.ResourceNotFoundError:
                raise error from None

    def _patch(self, path: str, body: Mapping[str, object]) -> None:
        """Always with If-Match, which sushy's last attempt leaves out."""
        etag = ""
        with suppress(exceptions.ResourceNotFoundError):
            etag = self._connector.get(path).headers.get("ETag", "")
        for tag in dict.fromkeys(filter(None, [etag, etag.removeprefix("W/"), "*"])):
            try:
                self._connector.patch(path, data=body, headers={"If-Match": tag})
                return
            except exceptions.HTTPError as error:
                if error.status_code != HTTPStatus.PRECONDITION_FAILED or tag == "*":
                    raise

    def _insert(self, offer: Offer) -> None:
        login = {"username": offer.user, "password": offer.password}
        protocol = offer.url.partition(":")[0].upper()
        try:
            self._drive.insert_media(offer.url, transfer_protocol=protocol, **login)
        except exceptions.BadRequestError as error:
            # Some BMCs need the protocol named, and older ones do not know the parameter.
            if not re.search(r"(Property|Parameter)(Unknown|NotSupported)", json.dumps(error.body)):
                raise
            self._drive.insert_media(offer.url, **login)

    def _find_drive(self) -> Any:
        """Drives hang under the system or under its manager."""
        owners = [self._system, *self._system.managers]
        collections = [owner.virtual_media for owner in owners if "VirtualMedia" in owner.json]
        for collection in collections:
            with suppress(exceptions.ResourceNotFoundError):
                collection.refresh()
                # Not get_members, whose cache outlives a refresh.
                for drive in map(collection.get_member, collection.members_identities):
                    if _CD_TYPES & set(drive.media_types):
                        return drive
        return None

    def _ami_actions(self) -> dict[str, str]:
        offered = [manager.json.get("Actions", {}).get("Oem", {}) for manager in self._system.managers]
        return {name: oem[name]["target"] for name in _AMI_MEDIA_ACTIONS for oem in offered if name in oem}

    def _enable_drive(self) -> Any:
        for name, target in self._ami_actions().items():
            self._when_ready(self._connector.post, target, _AMI_MEDIA_ACTIONS[name])
        if not self._wait(self._find_drive):
            raise UnavailableError(
                f"The BMC shows no virtual CD. Turn on remote media on its web page, or {USE_A_STICK}."
            )
        return self._find_drive()

    def _is_inserted(self) -> bool:
        self._drive.refresh()
        return bool(self._drive.inserted)

    def _power_is(self, state: object) -> bool:
        """Asks again after an error, since giving up takes the CD from an installer that may be writing."""
        for attempts_left in reversed(range(_POWER_READ_ATTEMPTS)):
            try:
                with explained(self._settings, "tell whether the machine is on"):
                    self._system.refresh()
                break
            except RackwrightError:
                if not attempts_left:
                    raise
                self._patience.pause(_POWER_READ_PAUSE_SECONDS)
        return bool(self._system.power_state == state)

    def _wait(self, condition: Callable[[], object]) -> bool:
        return self._patience.until(condition, self._settings.bmc_timeout_seconds)

    def _when_ready(self, request: Callable[..., object], *arguments: object) -> None:
        """A BMC answers 503 while it is still busy with the step before."""

        def accepted() -> bool:
            try:
                request(*arguments)
            except exceptions.ServerSideError as error:
                if error.status_code != HTTPStatus.SERVICE_UNAVAILABLE:
                    raise
                return False
            return True

        if not self._wait(accepted):
            request(*arguments)  # for its error
