"""An operator's credentials, kept in `.operator/` beside the inventory."""

from collections.abc import Collection
from pathlib import Path

from rackwright.files import read_if_present, write_atomically
from rackwright.power.tls import Credentials

FOLDER_NAME = ".operator"


def credentials(folder: Path) -> Credentials:
    """`folder`, here and below, is the `.operator` folder itself."""
    return Credentials.in_folder(folder, "operator")


def certificate_request(folder: Path, ca_certificate: str, revoked_keys: Collection[str] = ()) -> str | None:
    """A request to sign, or None when the stored credentials are good; then nothing is written."""
    from rackwright.power import certificates  # slow to import, and most commands only need the paths

    own = credentials(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", "*\n")
    stored_ca = read_if_present(own.ca)
    ca_is_current = stored_ca.strip() == ca_certificate.encode().strip()
    return certificates.request_if_needed(own, stored_ca if ca_is_current else b"", revoked_keys=revoked_keys)


def store_certificate(folder: Path, certificate: str, ca_certificate: str) -> None:
    from rackwright.power import certificates

    certificates.store(credentials(folder), certificate, ca_certificate)
