"""Whether a card would do more work at a higher limit. No I/O."""

SOFTWARE_POWER_CAP = 0x4  # a bit of NVML's clock event reasons

_BUSY_PERCENT = 10
_BUSY_SHARE_OF_LIMIT = 0.8
_AT_LIMIT_SHARE = 0.95


def may_press(reasons: int | None) -> bool:
    """False settles it, with no other reading."""
    return reasons is None or bool(reasons & SOFTWARE_POWER_CAP)


def is_pressing(
    reasons: int | None, utilization_percent: int | None, draw_watts: float | None, limit_watts: float | None
) -> bool:
    if not may_press(reasons):
        return False
    share_of_limit = draw_watts / limit_watts if draw_watts is not None and limit_watts else None
    if reasons is None:
        return utilization_percent != 0 and (share_of_limit or 0) >= _AT_LIMIT_SHARE
    if utilization_percent is None and share_of_limit is None:
        return True
    # Some cards show the flag while idle. Utilization lags by up to a second, so either sign of work will do.
    return (utilization_percent or 0) >= _BUSY_PERCENT or (share_of_limit or 0) >= _BUSY_SHARE_OF_LIMIT
