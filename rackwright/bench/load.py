"""How hard, and for how long, a workload is replayed."""

from dataclasses import dataclass

from qual.errors import InputError

_WEEK_SECONDS = 7 * 24 * 3600
RANGES: dict[str, tuple[float, float]] = {
    "users": (1, 20_000),
    "speed": (0.001, 1_000_000),
    "most_in_flight": (1, 20_000),
    "seconds": (0.001, _WEEK_SECONDS),
    "warm_up_seconds": (0, _WEEK_SECONDS),
    "most_requests": (1, 100_000_000),
    "timeout_seconds": (0.001, _WEEK_SECONDS),
    "grace_seconds": (0, _WEEK_SECONDS),
}


@dataclass(frozen=True)
class Load:
    """By default every request is sent once, at its recorded time."""

    # A closed loop: each user starts a session on finishing one. Given `seconds`, the sessions repeat.
    users: int | None = None
    speed: float = 1.0  # divides recorded starts and pauses
    most_in_flight: int | None = None  # the wait for a place counts as the request's time
    seconds: float | None = None  # of the measured window, which follows the warm-up
    warm_up_seconds: float = 0.0
    most_requests: int | None = None  # not counting the warm-up's
    timeout_seconds: float = 600.0  # for a whole request, from when it is sent
    # After `seconds` the load goes on, unmeasured, until the window's requests end or this has passed.
    grace_seconds: float = 60.0
    # Users take these in turn, to stay on chosen replicas. With none, each conversation has its own key.
    conversation_keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, (least, most) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise InputError(
                    f"The load's {name.replace('_', ' ')} is {value}. Give a number from {least} to {most:,}."
                )

    @property
    def repeats(self) -> bool:
        return self.users is not None and self.seconds is not None
