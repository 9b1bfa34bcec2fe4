"""Reading from the control host. The checksums come over SSH, so the server need not be trusted."""

import hashlib
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from typing import Any
from urllib.request import ProxyHandler, build_opener

_CHUNK_BYTES = 1 << 20
_SILENCE_SECONDS = 120


class DeliveryError(Exception):
    """Its text is cause and cure."""


def chunks(url: str, file: Mapping[str, Any]) -> Iterator[bytes]:
    """`file` has name, size_bytes and sha256. Nothing may be used before the last chunk has passed."""
    digest, left_bytes = hashlib.sha256(), int(file["size_bytes"])
    try:
        with build_opener(ProxyHandler({})).open(f"{url}/{file['name']}", timeout=_SILENCE_SECONDS) as answer:
            while chunk := answer.read(min(_CHUNK_BYTES, left_bytes)):
                digest.update(chunk)
                left_bytes -= len(chunk)
                yield chunk
    except (OSError, HTTPException) as error:
        raise DeliveryError(
            f"{url} did not deliver {file['name']}: {error}. Let this machine reach that port, "
            "and see `systemctl status rackwright-bundle` on the control host."
        ) from None
    if digest.hexdigest() != file["sha256"]:
        raise DeliveryError(
            f"{file['name']} arrived {'short' if left_bytes else 'damaged'} from {url}. Run again. "
            "If it recurs, first delete it from /var/lib/rackwright-bundle/store on the control host."
        )
