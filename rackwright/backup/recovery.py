"""What of a backup may be believed, and when it may be restored. No I/O and no clock.

A backup is always old. Since then shares have moved, nodes have come and gone, and keys have been revoked.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from cryptography import x509
from pydantic import ValidationError

from rackwright.backup.content import Content, Survey
from rackwright.power.certificates import holder_of, is_issued_by, key_id, read_certificate
from rackwright.power.controller import decisions
from rackwright.power.controller.controls import Controls
from rackwright.power.controller.fleet import Fleet, Layout
from rackwright.power.messages import Share
from rackwright.power.tls import Identity
from rackwright.serving.gateway.keys import KeyRecord
from rackwright.site.model import Site
from rackwright.words import listing


def recovered_fleet(old: Fleet | None, site: Site, surveys: Mapping[str, Survey], epoch: int) -> Fleet:
    """A register that takes no share on trust: each node counts at its ceiling until its agent reports.

    It starts on today's inventory, since the old one could give the watts of newer nodes away. Budgets,
    emergencies and maintenance come back from the agents, whose word is newer.
    """
    old = old or Fleet(epoch=0)
    controls = Controls(tightened_watts=old.layout.controls.tightened_watts)
    # One that was only listed then may have been given a share since.
    fleet = Fleet(
        epoch=max(epoch, old.epoch + 1, newest_epoch(surveys) + 1),
        layout=Layout(old.layout.site, old.layout.departed, controls),
        members=old.members,
        unaccounted=frozenset(old.layout.gpus),
    )
    fleet = decisions.load_site(fleet, site)
    nodes = fleet.layout.whole_site.nodes
    bare = {name for name, each in surveys.items() if not (each.share or each.node_certificate)}
    return replace(
        fleet,
        unaccounted=frozenset(nodes.keys() - bare),
        highest_lease_watts=max((each.profile.power_limit_watts for each in nodes.values()), default=0),
    )


def newest_epoch(surveys: Mapping[str, Survey]) -> int:
    epochs = [0]
    for survey in surveys.values():
        with suppress(ValidationError):
            epochs.append(Share.model_validate_json(survey.share).epoch)
    return max(epochs)


def is_current(live: Fleet | None, backed_up: Fleet | None, surveys: Mapping[str, Survey]) -> bool:
    """Not on a control host that has been out of use while another served."""
    return live is not None and live.epoch >= max(backed_up.epoch if backed_up else 0, newest_epoch(surveys))


def key_of(certificate_pem: str | bytes) -> str | None:
    pem = certificate_pem.encode() if isinstance(certificate_pem, str) else certificate_pem
    certificate = read_certificate(pem)
    return key_id(certificate.public_key()) if certificate else None


def other_ca_text(place: str) -> str:
    return (
        f"{place} has another site CA than the backup. If that is only because site.yml ran before the "
        "restore, add -e backup_replace_ca=true: what it replaces is kept."
    )


def obstacles(
    content: Content,
    control: tuple[str, Survey],
    surveys: Mapping[str, Survey],
    *,
    replace_ca: bool,
    old_controller_is_off: bool,
) -> Iterator[str]:
    (control_name, host), ca = control, key_of(content.authority["ca.pem"])
    cas = {name: key for name, each in surveys.items() if (key := key_of(each.trusted_ca))}
    ours = {name: surveys[name] for name, key in cas.items() if key == ca}
    if key_of(host.own_ca) not in (None, ca) and not replace_ca:
        yield other_ca_text(control_name)
    elif cas and not ours and not replace_ca:
        yield (
            f"The nodes ({listing(cas, most=3)}) trust another CA, so this backup is of another site, or of "
            "a CA that was replaced. Check backup_file. To use it even so, add -e backup_replace_ca=true."
        )
    elsewhere = {
        each.controller_address
        for each in ours.values()
        if key_of(each.controller_certificate) not in (None, key_of(host.own_certificate))
    }
    if elsewhere:
        yield (
            f"The old controller still answers the nodes at {listing(sorted(elsewhere))}, and two must not "
            "run at once. Take a fresh backup of it if you can. Then power it off, or run "
            "`systemctl disable --now rackwright-controller` on it."
        )
    if not (cas or old_controller_is_off or key_of(host.own_ca) == ca):
        yield (
            "No node with an agent answered, so it is not known whether the old controller still runs. "
            "Make sure that it does not, and add -e backup_old_controller_is_off=true."
        )


def later_certificates(
    ca: x509.Certificate, surveys: Mapping[str, Survey], operator_pem: str
) -> Iterator[x509.Certificate]:
    """The CA can renew and revoke only those that it has on file."""
    for name, survey in surveys.items():
        held = read_certificate(survey.node_certificate.encode())
        if held and is_issued_by(held, ca) and holder_of(held) == Identity("node", name):
            yield held
    if (held := read_certificate(operator_pem.encode())) and is_issued_by(held, ca):
        yield held


def revoked_serial_numbers(ca: x509.Certificate, surveys: Collection[Survey]) -> set[int]:
    """By the lists that site.yml left on the nodes. Only the CA's signature makes one count."""
    numbers: set[int] = set()
    for pem in {each.revocation_list for each in surveys}:
        with suppress(ValueError):
            published = x509.load_pem_x509_crl(pem.encode())
            if published.is_signature_valid(ca.public_key()):  # type: ignore[arg-type]
                numbers.update(each.serial_number for each in published)
    return numbers


def recovered_key_record(old: KeyRecord, held_hashes: Mapping[str, str]) -> KeyRecord:
    """A key on the operator's machine that the backup has never seen replaced the backup's since."""
    seen = {*old.hashes.values(), *old.revoked}
    hashes = old.hashes | {name: each for name, each in held_hashes.items() if each not in seen}
    return KeyRecord(hashes=hashes, revoked=sorted(seen - set(hashes.values())))
