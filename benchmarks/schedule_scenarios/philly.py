"""A day of real arrivals: Microsoft's Philly trace, as reshaped by stanford-futuredata/gavel.

Only arrival times and GPU counts are real. The file has no durations, priorities or services, so
durations are drawn log-uniformly from 30 minutes to 12 hours, priorities from 1 to 5, and one service added.
"""

import csv
import math
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.schedule_scenarios.published import STEP_MINUTES, STEPS
from benchmarks.schedule_scenarios.workload import Curve, draw_service, equal_nodes, in_order_of_arrival
from qual.errors import InputError
from rackwright.schedule.problem import Job, Problem

CLUSTER = "ee9e8c"  # of the file's four virtual clusters, it has the most sizes of job
SEED = 8
LONGEST_STEPS = 24


def philly_problem(path: Path) -> Problem:
    """The cluster's day with the most arrivals, on an empty fleet that is somewhat too small for them."""
    arrivals = _arrival_steps_and_gpus(path)
    ((busiest_day, _),) = Counter(step // STEPS for step, _ in arrivals).most_common(1)
    random = Random(SEED)
    chat = draw_service(random, Curve("chat", 2, 6, peak_hour=14), STEPS)
    jobs = [
        Job("", "training", gpus, round(LONGEST_STEPS ** random.random()), random.randint(1, 5), step % STEPS)
        for step, gpus in arrivals
        if step // STEPS == busiest_day
    ]
    return Problem(STEPS, STEP_MINUTES, equal_nodes(3, 8), (chat,), in_order_of_arrival(jobs))


def _arrival_steps_and_gpus(path: Path) -> list[tuple[int, int]]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            arrivals = [
                (math.floor(float(row["arrival_s"]) / 60 / STEP_MINUTES), int(row["gpus"]))
                for row in csv.DictReader(file)
                if row["vc"] == CLUSTER
            ]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of philly-arrivals.csv.") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: expected CSV with the columns vc, arrival_s and gpus.") from error
    if not arrivals:
        raise InputError(f"{path}: no row has the vc {CLUSTER}. Give the whole of philly-arrivals.csv.")
    return arrivals
