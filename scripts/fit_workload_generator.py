"""Prints the workload generator's parameters, fitted to a table of recorded agents' turns.

python scripts/fit_workload_generator.py agent-turns.csv > rackwright/bench/workloads/generator_fit.json

docs/reference/workloads.md lists the table's columns.
"""

import argparse
import csv
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rackwright.bench.workloads.generator import AGE_STARTS_TURNS, SHARES, AgentFit, Band, Fit, Quantiles

# Narrow where most turns are, and around 160,000 tokens, where many agents compact.
MAIN_BANDS = [each * 1000 for each in (0, 20, 35, 50, 70, 90, 110, 130, 145, 155, 170, 220, 300, 450)]
SUB_AGENT_BANDS = [0, 25_000, 50_000]
REWRITE_KEEPS_UNDER = 0.9  # of the prompt before


class Row(NamedTuple):
    input_tokens: int
    output_tokens: int
    shared_tokens: int
    prefix_tokens: int
    pause_seconds: float | None


def read_agents(path: Path) -> dict[tuple[str, str], list[Row]]:
    agents = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            agents[row["trace"], row["agent"]].append(
                Row(
                    int(row["input_tokens"]),
                    int(row["output_tokens"]),
                    int(row["prefix_shared_with_prev_tokens"]),
                    int(row["tool_tokens"]) + int(row["system_tokens"]),
                    float(row["think_time_s"]) if row["think_time_s"] else None,
                )
            )
    return agents


def quantiles(values: Iterable[float]) -> Quantiles:
    return [round(float(each)) for each in np.quantile(list(values) or [0], SHARES)]


def fit_stops(agents: Sequence[Sequence[Row]], starts: Sequence[int]) -> tuple[list[float], list[float]]:
    """A chance for each band and a factor for each age, whose products give the stops seen in each."""
    turns, stops = np.zeros((2, len(starts), len(AGE_STARTS_TURNS)))
    for rows in agents:
        for age_turns, row in enumerate(rows, 1):
            cell = bisect_right(starts, row.input_tokens) - 1, bisect_right(AGE_STARTS_TURNS, age_turns) - 1
            turns[cell] += 1
            stops[cell] += age_turns == len(rows)
    factors = np.ones(len(AGE_STARTS_TURNS))
    for _ in range(100):  # iterative proportional fitting
        chances = ratios(stops.sum(axis=1), turns @ factors)
        factors = ratios(stops.sum(axis=0), chances @ turns)
    return chances.round(5).tolist(), factors.round(3).tolist()


def ratios(seen: NDArray[np.float64], expected: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 where there are no data, so that an agent that gets there still stops."""
    return np.divide(seen, expected, out=np.ones_like(seen), where=expected > 0)


def fit_bands(
    agents: Sequence[Sequence[Row]], starts: Sequence[int], stop_chances: Sequence[float]
) -> Iterator[Band]:
    steps = [step for rows in agents for step in pairwise(rows)]
    for (low, high), stop_chance in zip(pairwise([*starts, float("inf")]), stop_chances, strict=True):
        growths, rewrites = [], []
        for before, after in steps:
            if not low <= before.input_tokens < high:
                continue
            if after.shared_tokens < REWRITE_KEEPS_UNDER * before.input_tokens:
                rewrites.append(100 * after.input_tokens / before.input_tokens)
            else:
                growths.append(max(0, after.input_tokens - before.input_tokens))
        yield Band(
            from_tokens=int(low),
            stop_chance=stop_chance,
            rewrite_chance=round(len(rewrites) / max(1, len(growths) + len(rewrites)), 5),
            growth_tokens=quantiles(growths),
            rewritten_percent=quantiles(rewrites),
        )


def fit_agent(agents: Sequence[Sequence[Row]], starts: Sequence[int], groups: Sequence[int]) -> AgentFit:
    turns = [row for rows in agents for row in rows]
    pauses = (row.pause_seconds for rows in agents for row in rows[1:])
    stop_chances, stop_factors = fit_stops(agents, starts)
    return AgentFit(
        prefix_tokens=quantiles(rows[0].prefix_tokens for rows in agents),
        first_input_tokens=quantiles(rows[0].input_tokens for rows in agents),
        most_input_tokens=max(row.input_tokens for row in turns),
        output_tokens=quantiles(row.output_tokens for row in turns),
        pause_seconds=quantiles(each for each in pauses if each is not None),
        delegation_chance=round(len(groups) / len(turns), 5),
        sub_agents_at_once=quantiles(groups),
        stop_factors=stop_factors,
        bands=list(fit_bands(agents, starts, stop_chances)),
    )


def group_sizes(sub_agents: Iterable[tuple[str, str]]) -> list[int]:
    """`main/3` is entry 3 of its parent's list, and neighbours there were started by one turn."""
    places = sorted((trace, int(agent.rpartition("/")[2])) for trace, agent in sub_agents)
    return list(Counter((trace, entry - at) for at, (trace, entry) in enumerate(places)).values())


def fitted_text(path: Path) -> str:
    agents = read_agents(path)
    mains = [rows for (_, agent), rows in agents.items() if agent == "main"]
    subs = {key: rows for key, rows in agents.items() if key[1] != "main"}
    fit = Fit(
        source=f"{len(mains)} recorded coding-agent sessions (callanjfox/kv-cache-tester, Apache-2.0)",
        main=fit_agent(mains, MAIN_BANDS, group_sizes(subs)),
        sub_agent=fit_agent(list(subs.values()), SUB_AGENT_BANDS, []),
    )
    text = re.sub(r"\.0(?=,?\n)", "", fit.model_dump_json(indent=2))
    return re.sub(r"\[[\d\s,.]+\]", lambda numbers: "".join(numbers[0].split()), text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("turns", type=Path, help="the CSV file")
    print(fitted_text(parser.parse_args().turns))
