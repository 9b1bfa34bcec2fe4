"""Calibration to stored runs of bench."""

import json
from dataclasses import replace

import pytest

from qual.errors import InputError
from rackwright.bench.measurements import Failure
from rackwright.capacity.model.build import replica_for
from rackwright.capacity.model.calibration import replicas_for
from rackwright.capacity.model.site_draws import stretched
from rackwright.capacity.model.timing import Times
from rackwright.site.served import default_models
from tests.capacity.model.benches import serve, stored
from tests.site.sites import one_circuit_site

SITE = one_circuit_site("node01", "node02")
PUBLIC = replica_for(SITE.nodes["node01"])
TRUTH = replace(
    PUBLIC,
    **Times(0.03, 0.002, 3e-7, 2.5e-4, 1.5e-8)._asdict(),
    prefill=stretched(PUBLIC.prefill, 380),
    decode=stretched(PUBLIC.decode, 240),
    idle_watts=25,
)


def calibrated(*paths, node="node01"):
    return replicas_for(SITE, bench=paths)[node]


def basis(replica, subject):
    return next(each for each in replica.basis if each.subject == subject)


def assert_times(replica, rel):
    for name in Times._fields:
        assert getattr(replica, name) == pytest.approx(getattr(TRUTH, name), rel=rel), name


def test_known_times_and_draws_are_recovered_for_every_like_node(tmp_path):
    paths = [stored(tmp_path / f"{users}.json", *serve(TRUTH, users)) for users in (1, 3, 8)]
    replica = calibrated(*paths, node="node02")
    assert_times(replica, rel=0.1)
    drawn = replica.idle_watts, replica.prefill.free_watts, replica.decode.free_watts
    assert drawn == pytest.approx((25, 380, 240), rel=0.03)
    for subject in ("Decode step", "Prompt time", "Draw in decode"):
        assert basis(replica, subject).kind == "site"
        assert 0 < basis(replica, subject).held_out_error_percent < 3


@pytest.mark.parametrize("factor", [0.1, 4])
def test_times_far_from_the_public_ones_are_recovered(tmp_path, factor):
    truth = replace(TRUTH, **{name: factor * getattr(TRUTH, name) for name in Times._fields})
    lengths = {"seconds": int(600 * factor), "think_seconds": 8 * factor}
    replica = calibrated(*(stored(tmp_path / f"{n}.json", serve(truth, n, **lengths)[0]) for n in (2, 8)))
    for name in Times._fields:
        assert getattr(replica, name) == pytest.approx(getattr(truth, name), rel=0.2), name


def test_a_limit_that_binds_is_taken_out_of_the_times_and_hides_the_draw(tmp_path):
    truth = replace(TRUTH, prefill=PUBLIC.prefill)
    paths = [stored(tmp_path / f"{users}.json", *serve(truth, users, 280), 280) for users in (1, 3, 8)]
    replica = calibrated(*paths)
    assert_times(replica, rel=0.1)
    assert replica.prefill == PUBLIC.prefill
    assert "pressed on their limit of 280 W" in basis(replica, "Draw in prefill").statement


def test_replicas_behind_a_gateway_are_not_taken_for_one_batch(tmp_path):
    first, second = serve(TRUTH, 2)[0], serve(TRUTH, 8, label="node02/0", seed=1)[0]
    replica = calibrated(stored(tmp_path / "bench.json", first + second))
    assert_times(replica, rel=0.1)
    assert replica.decode == PUBLIC.decode
    assert "no readings" in basis(replica, "Cards in bench").statement


def test_one_user_and_one_size_leave_batch_and_context_undetermined(tmp_path):
    records, _ = serve(TRUTH, 1, sizes=lambda _: (1000, 100), label=None)
    replica = calibrated(stored(tmp_path / "bench.json", records))
    for name in ("request_seconds", "held_token_seconds", "attention_seconds"):
        assert getattr(replica, name) == getattr(PUBLIC, name)
    assert replica.step_seconds == pytest.approx(0.032, rel=0.03)
    assert "do not determine the cost of a request in the batch" in basis(replica, "Decode step").statement
    assert "do not determine the cost of attention" in basis(replica, "Prompt time").statement


def test_one_request_determines_nothing(tmp_path):
    replica = calibrated(stored(tmp_path / "bench.json", serve(TRUTH, 1, seconds=0)[0]))
    assert replace(replica, basis=()) == replace(PUBLIC, basis=())
    assert "site" not in {each.kind for each in replica.basis}
    assert "do not determine" in basis(replica, "Decode step, by bench").statement


def test_the_error_shows_records_that_the_model_does_not_describe(tmp_path):
    records, _ = serve(TRUTH, 1)
    for slow in records[::2]:
        slow.last_token_seconds += 0.5 * (slow.last_token_seconds - slow.first_token_seconds)
    replica = calibrated(stored(tmp_path / "bench.json", records))
    assert basis(replica, "Decode step").held_out_error_percent > 12


def test_failed_requests_and_absurd_counts_spoil_no_figure(tmp_path):
    records, _ = serve(TRUTH, 3, seconds=1500)
    for each in records[::15]:
        each.failure, each.input_tokens = Failure.CUT_STREAM, None
    records[1].input_tokens, records[2].cached_tokens, records[3].output_tokens = 10**15, -5, -1
    assert_times(calibrated(stored(tmp_path / "bench.json", records)), rel=0.15)


def test_simulated_cards_are_never_called_the_sites(tmp_path):
    replica = calibrated(stored(tmp_path / "bench.json", *serve(TRUTH, 2), card="RTX 4090 (simulated)"))
    assert basis(replica, "Decode step").kind == "simulated"
    assert "site" not in {each.kind for each in replica.basis}


def test_runs_that_cannot_be_used_are_refused_with_the_cause(tmp_path):
    path, records = tmp_path / "bench.json", serve(TRUTH, 1, seconds=100)[0]
    stored(path, [replace(each, cached_tokens=None, reusable_tokens=64) for each in records])
    with pytest.raises(InputError, match=r"bench\.json: no request .* counts of input, cached and output"):
        calibrated(path)
    with pytest.raises(InputError, match="served by a node of this inventory"):
        calibrated(stored(path, [replace(each, replica="elsewhere/0") for each in records]))
    with pytest.raises(InputError, match="runs are of llama, other"):
        calibrated(stored(path, records), stored(tmp_path / "other.json", records, model="other"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"raw": None}))
    with pytest.raises(InputError, match="no record of each request"):
        calibrated(path)


def test_a_run_of_the_default_small_model_does_not_calibrate_the_large_one(tmp_path):
    node = SITE.nodes["node01"].model_copy(update={"models": default_models(4, ())})
    path = stored(tmp_path / "bench.json", serve(TRUTH, 1, seconds=100)[0], model="chat")
    with pytest.raises(
        InputError, match=r"measured chat on 1 GPU\(s\), and the simulation is of Llama 3.3 70B"
    ):
        replicas_for(SITE.model_copy(update={"nodes": {"node01": node}}), bench=[path])
