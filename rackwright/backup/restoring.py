"""Putting a backup on the control host. It fills in what is missing, and undoes nothing that is newer.

The CA's key comes last, so that a restore which was cut short is done again whole.
"""

import fcntl
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509

from qual.errors import InputError
from rackwright.backup import recovery
from rackwright.backup.content import EVENTS, REGISTER, Outcome, Places, Request
from rackwright.backup.snapshot import fleet_in, image_of, register_image
from rackwright.files import read_if_present, write_atomically
from rackwright.power.certificates import holder_of, key_id, read_certificate, read_key
from rackwright.power.controller import authority
from rackwright.power.controller.certified import Certified
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.retired import Retired
from rackwright.power.tls import Identity
from rackwright.serving.gateway.keys import KeyRecord, hash_of
from rackwright.words import listing


def restore(request: Request, places: Places, stop_controller: Callable[[], None]) -> Outcome:
    return _Restoration(request, places, stop_controller).run()


class _Restoration:
    def __init__(self, request: Request, places: Places, stop_controller: Callable[[], None]) -> None:
        self._request, self._content, self._places = request, request.content, places
        self._stop_controller = stop_controller
        self._ca = x509.load_pem_x509_certificate(self._content.authority["ca.pem"])
        self._changed = False
        self._notes: list[str] = []
        self._kept_in: Path | None = None

    def run(self) -> Outcome:
        places, live_key = self._places, read_key(self._places.authority / "ca.key")
        live_cas = {
            recovery.key_of(read_if_present(places.authority / "ca.pem")),
            live_key and key_id(live_key.public_key()),
        } - {None}
        is_same = key_id(self._ca.public_key()) in live_cas
        is_other = bool(live_cas) and not is_same
        if is_other and not self._request.replace_ca:
            raise InputError(recovery.other_ca_text(str(places.authority)))
        backed_up = fleet_in(self._content.databases.get("register.sqlite"))
        if is_same and recovery.is_current(
            fleet_in(image_of(places.state / REGISTER)), backed_up, self._request.surveys
        ):
            self._notes.append("The controller's own register is current, and stays.")
            record = self._restore_the_rest(is_other)
        else:
            with self._controller_kept_out():
                self._restore_databases(backed_up)
                record = self._restore_the_rest(is_other)
        if self._kept_in:
            self._notes.append(f"What it replaced is in {self._kept_in} on the control host.")
        keys = self._content.client_keys
        working = [name for name, key in keys.items() if record.hashes.get(name) == hash_of(key)]
        return Outcome(changed=self._changed, notes=self._notes, working_clients=working)

    @contextmanager
    def _controller_kept_out(self) -> Iterator[None]:
        self._places.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._places.state / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._stop_controller()
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    cure = "Stop it, and run again. Nothing was changed."
                    raise InputError(f"{self._places.state}: a controller is using it. {cure}") from None
            yield

    def _restore_databases(self, backed_up: Fleet | None) -> None:
        state, request = self._places.state, self._request
        fleet = recovery.recovered_fleet(backed_up, request.site, request.surveys, time.time_ns() // 10**6)
        images = {REGISTER: register_image(fleet), EVENTS: self._content.databases.get("events.sqlite")}
        for path in sorted(state.glob("*.sqlite*")):  # with their journals
            self._keep(path)
        for name, image in images.items():
            if image:
                write_atomically(state / name, image, mode=0o600)
        # Systemd hands the folder to the controller's account only if the folder itself is another's.
        for path in state.iterdir():
            os.chown(path, state.stat().st_uid, state.stat().st_gid)
        self._changed = True
        if departed := fleet.layout.departed:
            self._notes.append(
                f"Gone from the inventory, and still counted at full power: {listing(departed)}. "
                "For each that is off, run `rackwright-controller forget NODE` on the control host."
            )

    def _restore_the_rest(self, replaces_ca: bool) -> KeyRecord:
        folder = self._places.authority
        record = self._restore_key_record(replaces_ca)
        if replaces_ca:
            self._keep(folder)
        folder.mkdir(parents=True, exist_ok=True)
        files = dict(self._content.authority)
        own = {name: files.pop(name) for name in ("ca.key", "ca.pem")}
        for name, content in files.items():
            self._restore_record(folder / name, content)
        self._file_later_certificates()
        self._repeat_later_revocations()
        for name, content in own.items():
            if read_if_present(folder / name) != content:
                self._keep(folder / name)
                self._write(folder / name, content.decode(), 0o600 if name == "ca.key" else 0o644)
        self._changed |= authority.publish_revocations(folder)
        return record

    def _restore_key_record(self, replaces_ca: bool) -> KeyRecord:
        path, record = self._places.key_record, self._content.key_record
        if path.exists() and not replaces_ca:
            try:
                return KeyRecord.parse(path.read_bytes())
            except InputError:
                self._keep(path)
        if record is None:
            return KeyRecord()
        if not replaces_ca:  # or the keys at hand may be those that came with the other CA
            record = recovery.recovered_key_record(record, self._request.held_key_hashes)
        self._keep(path)
        self._write(path, record.model_dump_json(indent=1) + "\n", 0o640)
        return record

    def _restore_record(self, path: Path, content: bytes) -> None:
        """Of a certificate, a revocation or a retirement."""
        if path.suffix == ".json":
            was_reinstated = json.loads(content)["node"] in self._request.site.nodes
            if was_reinstated or path.exists():
                return
        elif read_certificate(read_if_present(path)):
            return
        self._keep(path)
        self._write(path, content.decode(), 0o644)

    def _file_later_certificates(self) -> None:
        request, certified = self._request, Certified(self._places.authority)
        for held in recovery.later_certificates(self._ca, request.surveys, request.operator_certificate):
            on_file = certified.newest(key_id(held.public_key()))
            if on_file is None or on_file.not_valid_after_utc < held.not_valid_after_utc:
                certified.record(held)
                self._changed = True

    def _repeat_later_revocations(self) -> None:
        folder, certified = self._places.authority, Certified(self._places.authority)
        numbers = recovery.revoked_serial_numbers(self._ca, self._request.surveys.values())
        revoked_keys, holders = certified.revoked_keys(), []
        for certificate in certified.issued():
            key = key_id(certificate.public_key())
            history = (folder / "issued" / f"{key}.pem").read_bytes()
            own_numbers = {each.serial_number for each in x509.load_pem_x509_certificates(history)}
            if key not in revoked_keys and own_numbers & numbers:
                self._write(folder / "revoked" / f"{key}.pem", history.decode(), 0o644)
                holders.append(" ".join(holder_of(certificate) or ()))
        for name in self._request.retired:
            self._changed |= Retired(folder).add(name)
            if certified.revoke(Identity("node", name)):
                self._changed = True
                holders.append(f"node {name}")
        if holders:
            self._notes.append(f"Revoked since the backup, and so again now: {listing(holders)}.")
        if unknown := numbers - certified.revoked_serial_numbers():
            self._notes.append(
                f"Warning: {len(unknown)} certificates were both issued and revoked after the backup. It "
                "does not know them, so they work again. If their keys may have leaked, replace the CA."
            )

    def _write(self, path: Path, text: str, mode: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text, mode=mode)
        self._changed = True

    def _keep(self, path: Path) -> None:
        """Moves it, if it is there, to a folder of this run's, under its whole path."""
        if not path.exists():
            return
        if self._kept_in is None:
            self._places.replaced.mkdir(parents=True, exist_ok=True)
            prefix = f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-"
            self._kept_in = Path(tempfile.mkdtemp(prefix=prefix, dir=self._places.replaced))
        kept = self._kept_in / path.relative_to(path.anchor)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, kept)
