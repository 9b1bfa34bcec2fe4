"""The folder for images, which hold host keys, and for the keys of installs whose end was not seen."""

import fcntl
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from qual.errors import InputError
from rackwright.files import write_atomically


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @contextmanager
    def held(self) -> Iterator[None]:
        """For one run at a time. Served images go with the run, and those of a killed run with the next."""
        with ExitStack() as stack:
            try:
                if not self.folder.exists():
                    self.folder.mkdir(mode=0o700, parents=True)
                    write_atomically(self.folder / ".gitignore", "*\n")
                stack.callback(os.close, descriptor := os.open(self.folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if self._scratch.exists():
                    shutil.rmtree(self._scratch)
                self._scratch.mkdir(mode=0o700)
            except BlockingIOError:
                raise InputError(
                    f"{self.folder}: another run of install_os.yml uses it. Wait for that."
                ) from None
            except OSError as error:
                raise InputError(f"{self.folder}: {error.strerror}. Set install_os_image_dir.") from None
            stack.callback(shutil.rmtree, self._scratch)
            yield

    def require_room(self, image_bytes: int, count: int) -> None:
        if (free_bytes := shutil.disk_usage(self.folder).free) < image_bytes * count:
            raise InputError(
                f"{self.folder}: {count} images need {image_bytes * count / 1e9:.1f} GB, and "
                f"{free_bytes / 1e9:.1f} GB are free. Name fewer nodes, or set install_os_image_dir."
            )

    def new_image(self) -> Path:
        """A name that nobody can guess, and that AMI's BMCs take: letters and digits only."""
        return self._scratch / f"{secrets.token_hex(16)}.iso"

    def usb_image(self, name: str) -> Path:
        return self.folder / f"{quote(name, safe='')}.iso"

    def pending_keys(self, name: str) -> list[str]:
        path = self._record(name)
        try:
            return [str(key) for key in json.loads(path.read_bytes())["host_keys"]]
        except FileNotFoundError:
            return []
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is damaged, so an install may have finished unseen. Delete it to install anew."
            ) from None

    def remember(self, name: str, key: str) -> None:
        """Earlier keys stay: a stick that was written with one may be installing now."""
        record = {"format": 1, "host_keys": [key, *self.pending_keys(name)]}
        write_atomically(self._record(name), json.dumps(record) + "\n")

    def forget(self, name: str) -> None:
        self.usb_image(name).unlink(missing_ok=True)
        self._record(name).unlink(missing_ok=True)

    def _record(self, name: str) -> Path:
        return self.usb_image(name).with_suffix(".pending")

    @property
    def _scratch(self) -> Path:
        return self.folder / ".rackwright-images"
