"""One node's way from its guards to a system that answers with the key made for it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from qual.errors import RackwrightError, UnavailableError
from rackwright.install.admission import obstacle
from rackwright.install.asking import ControlHost, ask_machine
from rackwright.install.autoinstall import Account, image_files
from rackwright.install.bmc import Bmc
from rackwright.install.image import remaster
from rackwright.install.media_server import MediaServer, Offer
from rackwright.install.settings import Consent, NodeSettings
from rackwright.install.ssh import HostKey, Login
from rackwright.install.summary import Outcome, Result, stick_instructions
from rackwright.install.waiting import Patience
from rackwright.install.workspace import Workspace


@dataclass(frozen=True)
class Shared:
    """What the nodes of a run have in common."""

    consent: Consent
    control: ControlHost
    workspace: Workspace
    say: Callable[[str], None]
    check_mode: bool = False
    patience: Patience = field(default_factory=Patience)


@dataclass(frozen=True)
class Node:
    name: str
    settings: NodeSettings
    login: Login
    account: Account
    shared: Shared

    def outcome(self, result: Result, detail: str = "") -> Outcome:
        return Outcome(self.name, result, self.settings.method, self.settings.disk_serial, detail)

    def assess(self) -> Outcome:
        """Its result is "ready" if the node may be erased now."""
        shared = self.shared
        shared.patience.pause()
        # Running again after a stick's install, or after an interruption, must not erase the new system.
        for key in shared.workspace.pending_keys(self.name):
            if not self._silence(key):
                if not shared.check_mode:
                    self._adopt(key)
                return self.outcome("installed", "An earlier run's image did it, so this run erased nothing.")
        machine, controller = ask_machine(self.login), shared.control.ask()
        if reason := obstacle(self.name, machine, controller, shared.consent.no_controller):
            return self.outcome("refused", reason)
        if self.settings.method == "redfish" and not self._may_take(Bmc(self.settings, shared.patience)):
            return self._refused_as_running()
        return self.outcome("ready")

    def write_for_stick(self, iso: Path) -> Outcome:
        host_key, image = HostKey.generate(), self.shared.workspace.usb_image(self.name)
        self._build(iso, host_key).replace(image)
        self._expect(host_key.public)
        return self.outcome("image written", stick_instructions(image, self.settings.image_valid_days))

    def install(self, iso: Path, server: MediaServer) -> Outcome:
        # Its turn may have come hours after it was first assessed.
        if (verdict := self.assess()).result != "ready":
            return verdict
        host_key = HostKey.generate()
        image = self._build(iso, host_key)
        try:
            bmc = Bmc(self.settings, self.shared.patience)
            if not self._may_take(bmc):
                return self._refused_as_running()
            with server.offering(image) as offer:
                self._run_installer(bmc, offer, host_key.public)
        finally:
            image.unlink()
        self._say("starting the new system")
        bmc.power_on()
        self._await_ssh(host_key.public)
        self._adopt(host_key.public)
        return self.outcome("installed")

    def _may_take(self, bmc: Bmc) -> bool:
        """Nothing else protects a working machine whose BMC was written on the wrong line."""
        return self.shared.consent.power_off or bmc.is_off()

    def _refused_as_running(self) -> Outcome:
        cure = "If install_os_bmc is this node's, power it off, or add -e install_os_power_off=true."
        return self.outcome("refused", f"The machine at {self.settings.bmc} is powered on. {cure}")

    def _build(self, iso: Path, host_key: HostKey) -> Path:
        self.shared.patience.pause()
        self._say("making its image")
        image = self.shared.workspace.new_image()
        remaster(iso, image_files(self.name, self.settings, self.account, host_key, int(time.time())), image)
        return image

    def _run_installer(self, bmc: Bmc, offer: Offer, key: str) -> None:
        try:
            self._start_installer(bmc, offer, key)
            self._await_power_off(bmc, offer)
        except Exception as error:
            try:
                bmc.eject()
            except RackwrightError as second:
                raise RackwrightError(f"{error} {second}") from None
            raise
        try:
            bmc.eject()
        except RackwrightError as error:
            raise RackwrightError(
                f"{error} Then power the machine on. Once it answers, running again finishes without erasing."
            ) from None

    def _start_installer(self, bmc: Bmc, offer: Offer, key: str) -> None:
        self.shared.patience.pause()
        self._say("attaching the image")
        bmc.insert(offer)  # first, so that a BMC which cannot do it costs no running system
        if not bmc.is_off():
            if not self.shared.consent.power_off:
                raise RackwrightError(
                    "Someone has powered the machine on meanwhile. Run again once it is off."
                )
            bmc.power_off()
        # AMI's firmware misses a CD that was attached just before power-on.
        self.shared.patience.pause(self.settings.media_settle_seconds)
        bmc.boot_from_cd_once()
        try:
            self._expect(key)
            bmc.power_on()
        except Exception:
            bmc.cancel_boot_from_cd()
            raise

    def _await_power_off(self, bmc: Bmc, offer: Offer) -> None:
        self._say("installing; the BMC's console shows the progress")
        silence = ""

        def is_off() -> bool:
            nonlocal silence
            try:
                silence = ""
                return bmc.is_off()
            except UnavailableError as error:  # a BMC that streams a CD may be too busy to answer
                silence = f" {error}"
                return False

        if not self.shared.patience.until(is_off, self.settings.timeout_seconds):
            cure = (
                "Its console says why. With a wrong install_os_disk_serial, it lists the disks there."
                if offer.was_read
                else "The image was never read. Check that the firmware boots in UEFI mode, and raise "
                "install_os_media_settle_seconds."
            )
            raise UnavailableError(
                f"The installer did not finish in {self.settings.timeout_seconds} s, and the machine is left "
                f"on. {cure}{silence}"
            )

    def _await_ssh(self, key: str) -> None:
        seconds = self.settings.boot_timeout_seconds
        if not self.shared.patience.until(lambda: not self._silence(key), seconds):
            raise UnavailableError(
                f"After {seconds} s, {self.login.host} does not answer with the new host key "
                f"({self._silence(key)}). Look at its console, and check that ansible_host is the address "
                "that it got. Once it answers, running again finishes without erasing."
            )

    def _silence(self, key: str) -> str:
        """Why no system with this key lets us in. Empty if one does."""
        try:
            self.login.check_host_key(key)
        except UnavailableError as error:
            return str(error)
        return ""

    def _expect(self, key: str) -> None:
        """The old key stays for now: the old system is still there if the installer stops early."""
        self.shared.workspace.remember(self.name, key)
        self.login.trust(key, alone=False)

    def _adopt(self, key: str) -> None:
        self.login.trust(key, alone=True)
        self.shared.workspace.forget(self.name)

    def _say(self, step: str) -> None:
        self.shared.say(f"{self.name}: {step}")
