"""Holding a policy on the group, and watching that it stays the one in force."""

import json
import math
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from qual.errors import RackwrightError, UnavailableError
from qual.words import printable
from rackwright.bench.telemetry import Telemetry
from rackwright.capacity.validation.boundary import Boundary
from rackwright.capacity.validation.evidence import Aftermath, Policy
from rackwright.capacity.validation.ports import Clock, Controller, Status, StoppedError
from rackwright.site.wall import less_reserve_watts
from rackwright.words import listing

QUICK_SECONDS = 0.25  # between looks, while something is waited for
_RENEWALS_A_TERM = 4
_ENDING_SECONDS = 40  # for each next node to confirm. A parked node's model may drain for 30 s
_ROUNDING_WATTS = 0.5
_TAKEN = "Another trial of the group is running. See `rackwright status`."

Answer = Mapping[str, Any]


class VoidError(UnavailableError):
    """What is being measured is no longer what was meant to be."""


def unsettled(answer: Answer) -> str | None:
    if pending := answer["pending"]:
        return printable(f"{listing(pending)}: {next(iter(pending.values()))}")
    return "A cut is still pending. See `rackwright status`." if answer["cut"] else None


class Trial:
    def __init__(self, controller: Controller, clock: Clock, boundary: Boundary, term_seconds: float) -> None:
        self.clock, self.boundary = clock, boundary
        self.telemetry = Telemetry()
        self.began = False
        self._controller, self._term_seconds = controller, term_seconds
        self._owner = secrets.token_hex(16)
        self._policy: Policy | None = None
        self._renewed_at = -math.inf

    def limit_watts(self, policy: Policy) -> float | None:
        reserve_percent = self.boundary.reserve_percent + policy.extra_reserve_percent
        return policy.budget_watts and less_reserve_watts(policy.budget_watts, reserve_percent)

    def apply(self, policy: Policy, within_seconds: float) -> str | None:
        """None once every node has read the policy back, or else what is still missing."""
        deadline = self.clock.now() + within_seconds
        action = "change" if self.began else "begin"
        self.began = True  # also if the answer is lost
        answer = self._hold(action, term_seconds=self._term_seconds, wait_seconds=1, **policy.model_dump())
        self._policy = policy
        while (missing := unsettled(answer)) and self.clock.now() < deadline:
            self.look()
            self.clock.sleep(0.05)
            answer = self._hold("renew", wait_seconds=1)
        return missing

    def silence(self, seconds: float) -> None:
        self._hold("silence", seconds=seconds)

    def look(self) -> Status | None:
        """Takes a sample, and renews the term if that is due. None if the controller does not answer."""
        try:
            if self.clock.now() - self._renewed_at >= self._term_seconds / _RENEWALS_A_TERM:
                self._hold("renew")
            status = self._controller.ask_json("GET", "/v1/status")
        except VoidError:
            raise
        except UnavailableError as error:
            if self.clock.now() - self._renewed_at > self._term_seconds:
                raise VoidError(f"The trial's term has run out. {error}") from None
            return None
        self.telemetry.record(status, self.clock.now())
        if change := next(self._changes(status), None):
            self._hold("renew")  # if the trial is over, the refusal says why
            raise VoidError(printable(f"{self.boundary.group}: {change}."))
        return status

    def watch(
        self, seconds: float, until: Callable[[Status], object] = lambda status: False
    ) -> Status | None:
        """Looks for so long, or until a status meets the condition, which it then returns."""
        deadline = self.clock.now() + seconds
        while True:
            is_last = self.clock.now() >= deadline
            if (status := self.look()) and until(status):
                return status
            if is_last:
                return None
            self.clock.sleep(QUICK_SECONDS)

    def conclude(self, parked: tuple[str, ...], reason: str) -> Aftermath:
        """The earlier policy returns, and these nodes stay parked. Raises if that is not stored."""
        try:
            answer = self._hold("end", keep_parked=parked, reason=reason, wait_seconds=1)
        except VoidError:
            # The repeat of an end whose answer was lost is refused.
            answer = self._ask("end", wait_seconds=1)
            if set(answer["kept_parked"]) != set(parked):
                raise
        return self._read_back(answer)

    def restore(self) -> Aftermath:
        """Never raises: whatever happens here, the trial's term ends it."""
        try:
            return self._read_back(self._ask("end", wait_seconds=1))
        except RackwrightError as error:
            left_seconds = max(self._renewed_at + self._term_seconds - self.clock.now(), 0)
            problem = f"{error} The trial ends by itself within {math.ceil(left_seconds)} s."
            return Aftermath(confirmed=False, parked=(), problem=printable(problem))

    def _read_back(self, answer: Answer) -> Aftermath:
        deadline, fewest = self.clock.now() + _ENDING_SECONDS, len(answer["pending"])
        try:
            while unsettled(answer) and not answer["trial"] and self.clock.now() < deadline:
                self.clock.sleep(0.05)
                answer = self._ask("end", wait_seconds=1)
                if len(answer["pending"]) < fewest:  # parked nodes start in turn
                    deadline, fewest = self.clock.now() + _ENDING_SECONDS, len(answer["pending"])
        except (StoppedError, RackwrightError):
            pass  # the end is stored, and the last answer says who had yet to confirm it
        problem = _TAKEN if answer["trial"] else unsettled(answer)
        return Aftermath(confirmed=not problem, parked=tuple(answer["kept_parked"]), problem=problem)

    def _hold(self, action: str, **fields: object) -> Answer:
        asked_at = self.clock.now()
        try:
            answer = self._ask(action, **fields)
        except UnavailableError:
            raise
        except RackwrightError as error:
            raise VoidError(printable(str(error).removesuffix(" Begin it again."))) from None
        self._renewed_at = asked_at
        return answer

    def _ask(self, action: str, **fields: object) -> Answer:
        body = {"group": self.boundary.group, "action": action, "owner": self._owner, "wait_seconds": 0}
        request = "POST", "/v1/trial", json.dumps(body | fields).encode()
        with suppress(UnavailableError):  # a connection that has lain idle may be closed
            return self._controller.ask_json(*request)
        return self._controller.ask_json(*request)

    def _changes(self, status: Status) -> Iterator[str]:
        if self._policy is None:
            return
        group = status["groups"].get(self.boundary.group)
        if group is None or group["emergency"] or group["trial"] is None:
            yield "an emergency has begun" if group and group["emergency"] else "the trial is over"
            return
        if group["maintenance"]:
            yield f"{listing(group['maintenance'])} went into maintenance"
        names = {name for name, each in status["nodes"].items() if each["group"] == self.boundary.group}
        if names != set(self.boundary.names):
            yield "its nodes have changed"
        if _differ(group["limit_watts"], self.limit_watts(self._policy)):
            yield "someone has changed its budget or its reserve"
        for each in self.boundary.circuits:
            shown = status["circuits"].get(each.name)
            if shown is None or _differ(shown["limit_watts"], each.limit_watts):
                yield f"someone has changed circuit {each.name}"
            elif shown["tightened_watts"] != each.tightened_watts:
                yield f"the meter of {each.name} has tightened or loosened it (see `rackwright status`)"


def _differ(one_watts: float | None, other_watts: float | None) -> bool:
    return abs((one_watts or 0) - (other_watts or 0)) > _ROUNDING_WATTS
