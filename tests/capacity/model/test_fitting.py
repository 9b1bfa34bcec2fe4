"""The fits to public data, and the file that holds them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rackwright.capacity.model.fitting.limits import fit_limits, fit_shape
from rackwright.capacity.model.fitting.splitwise import read_points
from rackwright.capacity.model.fitting.steps import fit_costs
from rackwright.capacity.model.fitting.sweeps import Sweep, rows_of
from rackwright.capacity.model.fitting.whole import fitted_json
from rackwright.capacity.model.parameters import Shape, parameters
from rackwright.capacity.model.regression import fit_non_negative
from rackwright.capacity.model.timing import times_of

DATA = Path(__file__).parents[4] / "shared/data/power-curves"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is not beside the checkout")
SHAPE = Shape(knee_share=0.62, loss_at_knee=0.1, exponent=2.5, slope_below_knee=1.5, lowest_share=0.4)
SHARES = np.linspace(0.4, 0.98, 30)


def test_a_known_shape_is_recovered():
    fitted = fit_shape([Sweep("card", "a", 1, SHARES, SHAPE.speeds(SHARES))])
    assert fitted.model_dump() == pytest.approx(SHAPE.model_dump())


def test_a_card_that_is_left_out_has_no_say_in_its_own_prediction():
    speeds = SHAPE.speeds(SHARES)
    other = 1 - (1 - speeds) / 2
    fit = fit_limits([Sweep("a", "a", 1, SHARES, speeds), Sweep("b", "b", 1, SHARES, other)], None)
    assert fit.scores["b"].error_percent == pytest.approx(100 * np.mean(1 - speeds / other))


def test_no_weight_is_negative():
    terms = np.column_stack([np.ones(5), np.arange(5.0)])
    assert fit_non_negative(terms, 2 + 3 * terms[:, 1]) == pytest.approx([2, 3])
    assert fit_non_negative(terms, 10 - terms[:, 1])[1] == 0


@needs_data
def test_known_costs_are_recovered_from_splitwises_design():
    costs, points = parameters().steps.model_copy(update={"compute_factor": 2, "cache_factor": 3}), []
    for each in read_points(DATA):
        rates = replace(each.rates, link_gb_per_second=costs.nvlink_gb_per_second)
        step, request, held, token, attention = times_of(each.work, rates, costs)
        prompt_seconds = step + each.batch * each.prompt_tokens * token + each.attended_tokens * attention
        token_seconds = step + each.batch * request + each.held_tokens * held
        points.append(replace(each, prompt_seconds=prompt_seconds, token_seconds=token_seconds))
    assert fit_costs(points).model_dump() == pytest.approx(costs.model_dump(), rel=1e-6)


@needs_data
def test_splitwises_capped_rows_are_a_multiple_and_are_left_out():
    rows = rows_of(DATA / "splitwise-perf-model.csv")
    plain, capped = (
        sorted(float(row["prompt_time"]) for row in rows if row["hardware"] == card)
        for card in ("h100-80gb", "h100-80gb-pcap")
    )
    assert capped == pytest.approx([1.3 * each for each in plain])
    assert {each.setup[1] for each in read_points(DATA)} == {"a100-80gb", "h100-80gb"}


@needs_data
def test_the_committed_parameters_are_current():
    """If not, run scripts/fit_capacity_model.py, and bring docs/reference/capacity-model.md up to date."""
    assert json.loads(fitted_json(DATA)) == json.loads(parameters().model_dump_json())
