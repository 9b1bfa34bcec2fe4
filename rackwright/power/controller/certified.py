"""Which keys the CA has certified, for whom, and which of them are revoked: a certificate file for each.

They are kept with the CA, apart from the register, because they are needed when the register is lost.
"""

from collections.abc import Iterator
from pathlib import Path

from cryptography import x509

from qual.errors import InputError
from rackwright.files import read_if_present, write_atomically
from rackwright.power.certificates import holder_of, key_id, read_certificate, to_pem
from rackwright.power.tls import Identity


class Certified:
    """Root writes it, and the controller reads it."""

    def __init__(self, config_dir: Path) -> None:
        self._issued, self._revoked = config_dir / "issued", config_dir / "revoked"

    def record(self, certificate: x509.Certificate) -> None:
        """The newest comes first. The earlier ones stay, since revoking the key must name them too."""
        _store(self._issued, certificate, self._history(certificate))

    def newest(self, key: str) -> x509.Certificate | None:
        return read_certificate(read_if_present(self._issued / f"{key}.pem"))

    def issued(self) -> Iterator[x509.Certificate]:
        """The newest of each key, revoked or not."""
        for path in sorted(self._issued.glob("*.pem")):
            certificate = read_certificate(path.read_bytes())
            if certificate is None:
                raise InputError(f"{path}: the file is damaged. Restore it from a backup, or remove it.")
            yield certificate

    def nodes(self) -> frozenset[str]:
        """Those that may hold a share. Revoking a node does not turn it off."""
        holders = filter(None, map(holder_of, self.issued()))
        return frozenset(each.name for each in holders if each.role == "node")

    def revoked_keys(self) -> frozenset[str]:
        # Not `glob`, to which a folder that cannot be read is an empty one.
        try:
            return frozenset(path.stem for path in self._revoked.iterdir() if path.suffix == ".pem")
        except FileNotFoundError:
            return frozenset()

    def revoked_serial_numbers(self) -> frozenset[int]:
        serial_numbers: set[int] = set()
        for path in (self._revoked / f"{key}.pem" for key in self.revoked_keys()):
            try:
                serial_numbers.update(
                    each.serial_number for each in x509.load_pem_x509_certificates(path.read_bytes())
                )
            except ValueError:
                raise InputError(
                    f"{path}: the file is damaged. Copy its namesake from issued/ over it."
                ) from None
        return frozenset(serial_numbers)

    def revoke(self, identity: Identity) -> int | None:
        """Returns how many keys it revoked, or None if the identity never had one."""
        held = [each for each in self.issued() if holder_of(each) == identity]
        revoked_keys = self.revoked_keys()
        working = [each for each in held if key_id(each.public_key()) not in revoked_keys]
        for certificate in working:
            _store(self._revoked, certificate, self._history(certificate))
        return len(working) if held else None

    def _history(self, certificate: x509.Certificate) -> str:
        """Every other certificate of its key."""
        recorded = read_if_present(self._issued / f"{key_id(certificate.public_key())}.pem")
        return recorded.decode().replace(to_pem(certificate), "") if read_certificate(recorded) else ""


def _store(folder: Path, certificate: x509.Certificate, history: str) -> None:
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)  # whatever root's umask is
    write_atomically(folder / f"{key_id(certificate.public_key())}.pem", to_pem(certificate) + history)
