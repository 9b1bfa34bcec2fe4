"""What the machine that runs Ansible and the node tell each other."""

from typing import Literal

from pydantic import BaseModel

from qual.measurements.host import Host

BOOT_UNIT = "rackwright-shipped-limit.service"


class SiteMarks(BaseModel):
    """What the site can be known by."""

    addresses: list[str] = []
    secrets: dict[str, str] = {}  # each with the name of its variable
    public_domains: list[str] = []

    def is_public(self, host: str) -> bool:
        return any(f".{host.lower()}".endswith(f".{domain.lower()}") for domain in self.public_domains)


class Request(BaseModel):
    step: Literal["survey", "clear", "inspect", "hand_over"]
    host_root: str = "/"
    marks: SiteMarks = SiteMarks()
    keep: list[str] = []
    buyer_keys: list[str] = []


class Nic(BaseModel):
    name: str
    mac: str | None
    serial: str | None


class Survey(BaseModel):
    host: Host
    gpu_serials: dict[str, str | None]  # by UUID
    nics: list[Nic]
    system: str | None
    boot_unit_state: str
    report_sha256: str | None  # of the soak's report that lies on the node


class Trace(BaseModel):
    """Something of the site's on the node. It never quotes a secret or an address."""

    place: str
    what: str


class Inspection(BaseModel):
    found: list[Trace]  # which stand in the way of an acceptance
    left: list[Trace]  # on purpose
    files_searched: int
    login: str
    host_keys: list[str]  # fingerprints
    handed_over: bool = False
