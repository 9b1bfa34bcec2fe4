"""What the scheduler asks of the controller, and through it of Slurm and Prometheus."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from qual.errors import InputError, RackwrightError, UnavailableError
from rackwright.power.client import Connection
from rackwright.power.messages import first_complaint
from rackwright.slurm.queue import Queue, Start

Samples = list[tuple[float, float]]  # seconds since the epoch, and a value


class TakenOverError(RackwrightError):
    """Another scheduler has started."""


class Remote:
    def __init__(self, connection: Connection, prometheus_port: int) -> None:
        self._connection, self._prometheus_port = connection, prometheus_port

    def status(self) -> dict[str, Any]:
        return self._ask("/v1/status")

    def queue(self) -> Queue:
        try:
            return Queue.model_validate(self._ask("/v1/queue"))
        except ValidationError as error:
            raise UnavailableError(
                f"Slurm's queue cannot be read ({first_complaint(error)}). Run site.yml."
            ) from None

    def start(self, job: Start) -> None:
        self._ask("/v1/queue", job.model_dump())

    def order(
        self,
        owner: str,
        resting: Mapping[str, Sequence[int]],
        priorities: Mapping[str, Mapping[int, int]],
        term_seconds: float,
        *,
        takes_over: bool,
    ) -> None:
        terms = {"owner": owner, "takes_over": takes_over, "term_seconds": term_seconds}
        try:
            self._ask("/v1/plan", {**terms, "resting": resting, "priorities": priorities})
        except (InputError, UnavailableError):
            raise
        except RackwrightError as conflict:
            raise TakenOverError(str(conflict)) from None

    def history(self, query: str, start_seconds: float, end_seconds: float, step_seconds: float) -> Samples:
        span = {"start": start_seconds, "end": end_seconds, "step": step_seconds}
        answer = self._ask("/v1/history", {"port": self._prometheus_port, "query": query, **span})
        samples = (
            (float(at), float(value)) for each in answer["data"]["result"] for at, value in each["values"]
        )
        return [each for each in samples if math.isfinite(each[1])]

    def _ask(self, path: str, body: Mapping[str, Any] | None = None) -> dict[str, Any]:
        try:
            return self._connection.ask_json(
                *(("POST", path, json.dumps(body).encode()) if body else ("GET", path))
            )
        except ValueError:
            raise UnavailableError(
                f"{self._connection.place}{path}: the answer is not JSON. Run site.yml."
            ) from None
        finally:
            self._connection.close()  # planning may take longer than the controller keeps it open
