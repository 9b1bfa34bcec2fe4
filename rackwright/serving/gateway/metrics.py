"""The gateway's metrics, counted from its access log."""

import json
import math
from collections.abc import Collection
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge

from rackwright.power.certificates import read_certificate


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "rackwright_gateway_requests",
            "Finished requests. The model is empty unless the inventory has it.",
            ["model", "code"],
            registry=self.registry,
        )
        self._failovers = Counter(
            "rackwright_gateway_failovers",
            "Requests that a replica answered after another node had failed or declined.",
            ["model"],
            registry=self.registry,
        )
        self._unresolved = Gauge(
            "rackwright_gateway_unresolved_nodes",
            "Nodes that get no requests, because their names have never resolved.",
            registry=self.registry,
        )
        self._expiry = Gauge(
            "rackwright_gateway_certificate_expiry_timestamp_seconds",
            "When the certificate that clients see expires.",
            registry=self.registry,
        )

    def describe(self, models: Collection[str], unresolved_nodes: int, certificate_pem: bytes) -> None:
        # Prometheus sees no increase in a series that starts above 0.
        for model in models:
            self._failovers.labels(model)
            for code in ("200", "503"):
                self._requests.labels(model, code)
        self._unresolved.set(unresolved_nodes)
        certificate = read_certificate(certificate_pem)
        self._expiry.set(certificate.not_valid_after_utc.timestamp() if certificate else math.nan)

    def count(self, line: bytes) -> None:
        # Two workers' lines can run into each other if one is longer than a pipe writes at once.
        with suppress(ValueError, LookupError, TypeError):
            request = json.loads(line)
            self._requests.labels(request["model"], request["status"]).inc()
            if request["model"] and request["replica"] and " " in request["tried"]:
                self._failovers.labels(request["model"]).inc()
