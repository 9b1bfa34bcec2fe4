"""What a backup holds, and what the machines add to it when it is restored."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from rackwright.serving.gateway.keys import RECORD_NAME, KeyRecord
from rackwright.site.model import Site

REGISTER, EVENTS = "register.sqlite", "events.sqlite"
# The controller's own key and those in local/ are left out: the CA makes new ones.
AUTHORITY_FILE = r"^(ca\.key|ca\.pem|(issued|revoked)/[0-9a-f]+\.pem|retired/[^/]+\.json)$"


@dataclass(frozen=True)
class Places:
    """On the control host."""

    authority: Path = Path("/etc/rackwright/controller")
    state: Path = Path("/var/lib/rackwright-controller")
    key_record: Path = Path("/etc/rackwright/gateway") / RECORD_NAME
    replaced: Path = Path("/var/backups/rackwright")


class _Data(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_bytes="base64", val_json_bytes="base64", hide_input_in_errors=True
    )


class Content(_Data):
    format: Literal[1] = 1
    created_at: datetime
    authority: dict[Annotated[str, Field(pattern=AUTHORITY_FILE)], bytes] = Field(repr=False)
    databases: dict[Literal["register.sqlite", "events.sqlite"], bytes] = Field(repr=False)
    key_record: KeyRecord | None = Field(repr=False)
    client_keys: dict[Annotated[str, Field(pattern=r"^[^/.][^/]*$")], str] = Field(default={}, repr=False)

    def packed(self) -> bytes:
        return zlib.compress(self.model_dump_json().encode())

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        return cls.model_validate_json(zlib.decompress(packed))


class Survey(_Data):
    """One machine's public files, each empty if it is not there."""

    trusted_ca: str = ""
    node_certificate: str = ""
    revocation_list: str = ""
    share: str = ""
    controller_address: str = ""  # where its agent looks
    controller_certificate: str = ""  # of a controller that answers there now
    own_ca: str = ""  # this and the next are a control host's
    own_certificate: str = ""


class Request(_Data):
    """To restore."""

    content: Content
    site: Site
    retired: list[str] = []  # by the inventory
    surveys: dict[str, Survey] = {}  # of the nodes that answered
    operator_certificate: str = ""
    held_key_hashes: dict[str, str] = Field(default={}, repr=False)  # of the machine that runs Ansible
    replace_ca: bool = False


class Outcome(_Data):
    changed: bool
    notes: list[str]
    working_clients: list[str]  # whose key in the backup is the one that the gateway takes
