"""What a card's model and link allow: the least that a healthy one does, and the most that any can."""

from qual.catalog import card_model
from qual.measurements import GpuMeasurements, Link, Measurements
from qual.verdicts import readings
from qual.verdicts.metrics import HOST_METRICS, METRICS

LINK_FLOOR_SHARE = 0.5  # of the link's raw rate; healthy hosts reach 75 to 90%
LINK_FAIL_SHARE = 0.1  # no host is this slow
IDLE_SHARE_OF_RATED_POWER = 0.1
_LANE_GB_PER_SECOND = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}
_NOT_FED_BY_PCIE = ("GH200", "GB10", "GB200", "GB300")  # their host copies cross NVLink-C2C


def limits_by_metric(gpu: GpuMeasurements, seen: Measurements) -> dict[str, readings.Span]:
    """Under an agent each load has its own. Copies take no samples, so they get those of the whole run."""
    whole = readings.Span.of([gpu.limit_watts, *(sample.limit_watts for sample in gpu.samples)])
    if whole is None:
        return {}
    if not seen.agent_installed:
        return dict.fromkeys(METRICS, whole)
    return {metric: readings.limits_in(gpu, metric) or whole for metric in METRICS}


def power_share(gpu: GpuMeasurements, metric: str, limit_watts: float | None) -> float:
    """The least share of its full rate that a healthy card keeps at this limit.

    No published curve falls faster than the power above idle does. A copy needs half that power at most.
    """
    model = card_model(gpu.pci_id)
    rated_watts = model.rated_watts if model else gpu.default_limit_watts
    if not rated_watts or not limit_watts or metric in HOST_METRICS:
        return 1
    share = (limit_watts / rated_watts - IDLE_SHARE_OF_RATED_POWER) / (1 - IDLE_SHARE_OF_RATED_POWER)
    return min(1, max(0.01, share) * (2 if metric == "on_card" else 1))


def _raw_gb_per_second(link: Link | None) -> float:
    return _LANE_GB_PER_SECOND.get(link.generation, 0) * link.width if link else 0


def floor(gpu: GpuMeasurements, metric: str, limit_watts: float | None) -> float | None:
    if metric in HOST_METRICS:
        return _raw_gb_per_second(readings.link_under_load(gpu)) * LINK_FLOOR_SHARE or None
    if model := card_model(gpu.pci_id):
        full = model.memory_floor_gb_s if metric == "on_card" else model.gemm_floor_tflops
        return full * power_share(gpu, metric, limit_watts)
    return None


def ceiling(gpu: GpuMeasurements, metric: str) -> float | None:
    if metric in HOST_METRICS and not any(chip in (gpu.name or "") for chip in _NOT_FED_BY_PCIE):
        # The link is not read during a copy, and may be faster then than in a burn.
        return max(map(_raw_gb_per_second, (gpu.max_link, readings.link_under_load(gpu)))) or None
    model = card_model(gpu.pci_id)
    return model.memory_rated_gb_s if model and metric == "on_card" else None
