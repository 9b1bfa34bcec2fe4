"""What a run saw, with no opinion on it. None always means not measured."""

from qual.measurements.base import BUSY_CURE, FAULT_CURE, STEP_TITLES, Problem
from qual.measurements.card import (
    Copy,
    CopyPath,
    GpuMeasurements,
    Link,
    Load,
    LoadStep,
    MemoryTest,
    PeerCopy,
    Process,
    Reference,
    Sample,
    Survey,
    SweepLoad,
    SweepPoint,
)
from qual.measurements.run import CpuLoad, Interruption, Measurements, PowerRequest
from qual.record import Record

__all__ = [
    "BUSY_CURE",
    "FAULT_CURE",
    "STEP_TITLES",
    "Copy",
    "CopyPath",
    "CpuLoad",
    "GpuMeasurements",
    "Interruption",
    "Link",
    "Load",
    "LoadStep",
    "Measurements",
    "MemoryTest",
    "PeerCopy",
    "PowerRequest",
    "Problem",
    "Process",
    "Record",
    "Reference",
    "Sample",
    "Survey",
    "SweepLoad",
    "SweepPoint",
]
