"""The fault drill: under load, a budget cut and a silent controller. It measures, and judges nothing."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from rackwright.bench.integration import Window
from rackwright.bench.measurements import Measurements
from rackwright.capacity.validation import figures
from rackwright.capacity.validation.evidence import (
    CutFigures,
    DrillFigures,
    Policy,
    PowerFigures,
    SilenceFigures,
)
from rackwright.capacity.validation.leases import Leases
from rackwright.capacity.validation.ports import Status, Traffic
from rackwright.capacity.validation.settings import READING_AGE_SECONDS, Method, Thresholds
from rackwright.capacity.validation.trial import Trial
from rackwright.site.wall import plus_reserve_watts

# A card lends once it has been idle for up to 8 s, and a borrower waits 3 s more.
LEASE_WAIT_SECONDS = 12
_LEAST_CUT_WATTS = 10  # for each node. Less is lost in the readings' noise
_SPARE_SILENCE_SECONDS = 15


@dataclass
class Drilling:
    trial: Trial
    traffic: Traffic
    policy: Policy
    method: Method
    limits: Thresholds
    say: Callable[[str], None]
    _marks: list[tuple[float, str]] = field(default_factory=list)
    _rested_at: dict[str, float] = field(default_factory=dict)
    _windows: dict[str, Window] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._boundary, self._now = self.trial.boundary, self.trial.clock.now
        self._members = [each for each in self._boundary.members if each.name not in self.policy.parked]
        self._leases = Leases(self.trial, [each.name for each in self._members])

    def run(self) -> DrillFigures:
        self.trial.watch(self.method.warm_up_seconds)
        window = self._watch(self.method.drill_seconds)
        cut = self._cut(window)
        silence = None if cut and cut.is_stuck else self._silence(cut)
        seen = self.traffic.stop()
        requests = [request for each in seen.values() for request in each.requests]
        failed, failure = figures.failures(requests)
        start = window.start_unix_seconds
        samples = figures.within(self.trial.telemetry.samples, Window(start, self._now()))
        group = [each.groups[self._boundary.group] for each in samples]
        return DrillFigures(
            cut=cut and cut.model_copy(update={"served": self._served(seen, "cut")}),
            silence=silence and silence.model_copy(update={"served": self._served(seen, "silence")}),
            requests=len(requests),
            failed=failed,
            failure=failure,
            trace=figures.trace(samples, [each.model_watts for each in group], start),
            limit_trace=figures.trace(samples, [each.limit_watts for each in group], start),
            marks=tuple((round(at - start, 2), name) for at, name in self._marks),
        )

    def _cut(self, before: Window) -> CutFigures | None:
        """Sized by what the cards really draw: a share of the budget might take nothing from them."""
        before_watts = self._above_floors_watts(before) or 0
        allowed_watts = before_watts * (100 - self.method.cut_percent) / 100
        if before_watts - allowed_watts < _LEAST_CUT_WATTS * len(self._members):
            return None
        limit_watts = self._floors_watts() + allowed_watts
        budget_watts = math.ceil(plus_reserve_watts(limit_watts, self._boundary.reserve_percent))
        self.say(f"Cutting the budget to {budget_watts:,} W.")
        self._marks.append((self._now(), "Cut"))
        confirmed_seconds = self._timed(self._under(budget_watts), 2 * self.limits.max_cut_seconds)
        after = None
        if confirmed_seconds is not None:
            self.trial.watch(READING_AGE_SECONDS)
            after = self._windows["cut"] = self._watch(self.method.drill_seconds)
        return CutFigures(
            budget_watts=budget_watts,
            before_watts=before_watts,
            allowed_watts=allowed_watts,
            after_watts=after and self._above_floors_watts(after),
            confirmed_seconds=confirmed_seconds,
            power=after and self._power(after),
            recovered_seconds=self._timed(self.policy, self.limits.max_recovery_seconds),
        )

    def _silence(self, cut: CutFigures | None) -> SilenceFigures | None:
        wait_seconds = max(self.method.drill_seconds, LEASE_WAIT_SECONDS)
        longest_seconds = max(self.method.drill_seconds, self.limits.max_expiry_seconds)
        for provoked_by in self._provocations(cut):
            deadline = self._now() + wait_seconds
            while self._now() < deadline and self.trial.watch(deadline - self._now(), self._leases.held):
                self.trial.silence(longest_seconds + _SPARE_SILENCE_SECONDS)
                began = self._now()
                if leases := self._leases.held(status) if (status := self.trial.look()) else None:
                    return self._see_out(leases, began, provoked_by)
                self.trial.silence(0)  # the last one ended just before
        return None

    def _provocations(self, cut: CutFigures | None) -> Iterator[str | None]:
        """An even load may leave no card to lend, and a light one none that wants to borrow."""
        yield None
        resting = self._members[-1].name
        self.say(f"No card holds a lease, so {resting} gets no more requests, and can lend.")
        self.traffic.rest(resting)
        self._rested_at[resting] = self._now()
        yield f"resting {resting}"
        if cut and self._timed(self._under(cut.budget_watts), self.limits.max_recovery_seconds) is not None:
            self.say("Still no lease, so the budget is cut again, to make the others press.")
            self.trial.watch(READING_AGE_SECONDS)
            yield f"resting {resting} and a budget of {cut.budget_watts:,.0f} W"

    def _see_out(self, leases: set[str], began: float, provoked_by: str | None) -> SilenceFigures:
        self.say(f"The controller is silent. Leases that must end: {len(leases)}.")
        self._marks.append((began, "Silence"))
        outlasting, unseen = self._leases.await_expiry(leases, began + self.limits.max_expiry_seconds)
        expired_seconds = None if outlasting or unseen else self._now() - began
        self.trial.watch(began + self.method.drill_seconds - self._now())
        window = self._windows["silence"] = Window(began, self._now())
        self.trial.silence(0)
        self._marks.append((self._now(), "Back"))
        lending = self.trial.watch(
            self.limits.max_recovery_seconds,
            lambda status: self._cleared(status) and self._leases.held(status),
        )
        lending_again_seconds = self._now() - window.end_unix_seconds if lending else None
        return SilenceFigures(
            leases=len(leases),
            outlasting=tuple(sorted(outlasting)),
            unseen=tuple(sorted(unseen)),
            expired_seconds=expired_seconds,
            provoked_by=provoked_by,
            cleared_again=bool(lending or self.trial.watch(READING_AGE_SECONDS, self._cleared)),
            lending_again_seconds=lending_again_seconds,
            power=self._power(window),
        )

    def _cleared(self, status: Status) -> bool:
        return all(status["nodes"][each.name]["cleared"] for each in self._members)

    def _under(self, budget_watts: float) -> Policy:
        return self.policy.model_copy(update={"budget_watts": budget_watts})

    def _timed(self, policy: Policy, within_seconds: float) -> float | None:
        began = self._now()
        return None if self.trial.apply(policy, within_seconds) else self._now() - began

    def _watch(self, seconds: float) -> Window:
        began = self._now()
        self.trial.watch(seconds)
        return Window(began, self._now())

    def _floors_watts(self) -> float:
        parked = self.policy.parked
        return sum(
            each.parked_watts if each.name in parked else each.at_floors_watts
            for each in self._boundary.members
        )

    def _above_floors_watts(self, window: Window) -> float | None:
        samples = figures.within(self.trial.telemetry.samples, window)
        return figures.mean_above_floors_watts(self._members, samples)

    def _power(self, window: Window) -> PowerFigures:
        return figures.power_figures(self._boundary, len(self._members), self.trial.telemetry.samples, window)

    def _served(self, seen: Mapping[str, Measurements], phase: str) -> bool:
        """Whether each node that had load sent tokens during the fault."""
        window = self._windows.get(phase)
        return window is not None and all(
            figures.sent_tokens(name, each, window)
            for name, each in seen.items()
            if self._rested_at.get(name, math.inf) > window.start_unix_seconds
        )
