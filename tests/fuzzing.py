"""How every Hypothesis test runs. `FUZZ_TIMES=30 pytest -k fuzz` tries 30 times as many examples."""

import os

import pytest
from hypothesis import HealthCheck, settings


def fuzz(examples):
    """Seeded, and with no clock, so that a busy machine fails nothing."""
    chosen = settings(
        max_examples=examples * int(os.environ.get("FUZZ_TIMES", "1")),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: pytest.mark.fuzz(chosen(test))
