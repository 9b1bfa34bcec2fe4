"""What a node's cards can do, from the catalog."""

from dataclasses import dataclass

from qual.catalog import CardModel, card_keys, card_model, pci_ids_of
from qual.errors import InputError
from qual.profile import NodeProfile
from rackwright.serving.fit.cards import Card, card_of

# The catalog's floors are these shares of published measurements.
_GEFORCE_FLOOR_SHARE, _OTHER_FLOOR_SHARE = 0.8, 0.7
# The reference rack copies 19 to 22 GB/s from card to card, on Gen4 x16.
_REFERENCE_LINK_GB_PER_SECOND, _REFERENCE_GENERATION, _REFERENCE_WIDTH = 20.5, 4, 16


@dataclass(frozen=True)
class Rates:
    """Of one card, at its free draw."""

    tflops: float
    memory_gb_per_second: float  # as rated
    link_gb_per_second: float  # of an all-reduce, as nccl-tests counts it


def catalog_entry(gpu: str, limit_watts: float | None = None) -> tuple[CardModel, Card]:
    """The card that `fit` takes the name for, unless another of that name is rated at exactly the limit."""
    usual = card_of(gpu)
    if usual is None:
        raise InputError(
            f"the card {gpu[:60]!r} is not in the catalog, so its speed is not known. "
            f"Give the profile's `gpu` as the nearest of these: {', '.join(card_keys())}."
        )
    entries = {pci_id: entry for pci_id in (gpu.lower(), *pci_ids_of(gpu)) if (entry := card_model(pci_id))}
    pci_id = max(
        entries,
        key=lambda each: (entries[each].rated_watts == limit_watts, entries[each].model == usual.name),
    )
    return entries[pci_id], card_of(pci_id) or usual


def catalog_rates(entry: CardModel, card: Card, link_gb_per_second: float) -> Rates:
    floor_share = _GEFORCE_FLOOR_SHARE if card.is_geforce else _OTHER_FLOOR_SHARE
    return Rates(entry.gemm_floor_tflops / floor_share, entry.memory_rated_gb_s, link_gb_per_second)


def pcie_gb_per_second(profile: NodeProfile | None = None) -> float:
    if not (profile and profile.pcie):
        return _REFERENCE_LINK_GB_PER_SECOND
    lanes = 2.0 ** (profile.pcie.generation - _REFERENCE_GENERATION) * profile.pcie.width
    return _REFERENCE_LINK_GB_PER_SECOND * lanes / _REFERENCE_WIDTH
