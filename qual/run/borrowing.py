"""Under a power agent: wait for this node's turn at full power, or settle for its share."""

import time
from collections.abc import Callable

from qual import plan
from qual.measurements import GpuMeasurements, Measurements, PowerRequest
from qual.run.agent import Agent, AgentError, Holdings

_SECONDS_BETWEEN_QUESTIONS = 0.25


def borrow(seen: Measurements, cards: list[GpuMeasurements], agent: Agent, tick: Callable[[], None]) -> None:
    """Leaves a ceiling on each card at its `limit_wanted_watts`, so that no later lease raises it."""
    seen.power_request = request = PowerRequest()
    try:
        shares_watts = agent.ask().shares_watts
        cards = [gpu for gpu in cards if gpu.bus_id in shares_watts]
        for gpu in cards:
            gpu.share_watts = shares_watts[str(gpu.bus_id)]
        own_watts = {
            str(gpu.bus_id): min(filter(None, [gpu.share_watts, gpu.limit_wanted_watts])) for gpu in cards
        }
        wanted_watts = {
            str(gpu.bus_id): plan.full_limit_watts(seen.settings, gpu) or own_watts[str(gpu.bus_id)]
            for gpu in cards
        }
        agent.hold(wanted_watts)
        _wait(request, wanted_watts, agent, seen.settings.power_wait_seconds, tick)
        if not request.granted:  # a turn that came later would only be kept from others
            agent.wants_full_power = False
            wanted_watts = {bus_id: min(watts, own_watts[bus_id]) for bus_id, watts in wanted_watts.items()}
            agent.hold(wanted_watts)
    except AgentError as error:
        request.granted, request.obstacle = False, str(error)
        for gpu in cards:
            gpu.share_watts = None
        return
    for gpu in cards:
        gpu.limit_wanted_watts = wanted_watts[str(gpu.bus_id)]


def _wait(
    request: PowerRequest,
    wanted_watts: dict[str, float],
    agent: Agent,
    seconds: float,
    tick: Callable[[], None],
) -> None:
    started = time.monotonic()
    agent.wants_full_power = bool(wanted_watts)
    while wanted_watts:
        held = agent.ask()
        request.granted = all(held.granted_watts.get(each, 0) >= wanted_watts[each] for each in wanted_watts)
        request.waited_seconds = round(time.monotonic() - started, 1)
        if request.granted or request.waited_seconds >= seconds or _is_out_of_hand(held):
            return
        tick()
        time.sleep(_SECONDS_BETWEEN_QUESTIONS)


def _is_out_of_hand(held: Holdings) -> bool:
    """The controller lends nothing to a node with a card that ignores its limit, so waiting is no use."""
    return any(
        (held.limits_watts.get(bus_id) or 0) > watts + plan.LIMIT_TOLERANCE_WATTS
        for bus_id, watts in held.granted_watts.items()
    )
