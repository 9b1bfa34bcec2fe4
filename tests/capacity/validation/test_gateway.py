"""Steering real requests through a gateway that hashes them."""

from collections import Counter

import pytest

from qual.errors import UnavailableError
from rackwright.bench.endpoint import Endpoint
from rackwright.bench.load import Load
from rackwright.bench.workloads.model import Turn
from rackwright.capacity.validation.clock import WallClock
from rackwright.capacity.validation.gateway import Gateway, deal
from rackwright.site.served import Model
from tests.bench.mock_endpoint import workload_of
from tests.capacity.validation.fleet import Fleet, site_of
from tests.capacity.validation.gateway_mock import HashingGateway
from tests.power.rig import eventually

WORKLOAD = workload_of(*((None, Turn(40, 10 + number, pause_seconds=0.01)) for number in range(4)))


@pytest.fixture
def site():
    """Three nodes of two replicas, of which two nodes are the baseline."""
    site, ready = site_of(5400, "abc"), {f"{node}/{slot}" for node in "abc" for slot in (0, 2)}
    models = {"chat": Model(source="example/chat", gpus=((0, 1), (2, 3)))}
    nodes = {name: node.model_copy(update={"models": models}) for name, node in site.nodes.items()}
    boundary = Fleet(site.model_copy(update={"nodes": nodes})).boundary()
    server = HashingGateway(ready=ready.copy)
    with server.in_a_thread() as url:
        yield Gateway(Endpoint(url, "chat"), WORKLOAD, boundary), server, ready


def test_each_replica_gets_its_users_and_an_added_node_its_twins_sessions_salted_apart(site):
    gateway, server, _ = site
    gateway.find_keys(6, WallClock(), 60, print)
    server.served.clear()
    load = Load(users=2, seconds=600, most_requests=2)
    traffic = gateway.start({"a": 0, "b": 1, "c": 0}, load)
    eventually(lambda: traffic.done)
    assert {node: {each.replica for each in seen.requests} for node, seen in traffic.stop().items()} == {
        node: {f"{node}/0", f"{node}/2"} for node in "abc"
    }
    asked = {replica: body["max_tokens"] for replica, body in server.served}
    assert asked == {"a/0": 10, "a/2": 12, "b/0": 11, "b/2": 13, "c/0": 10, "c/2": 12}
    assert max(Counter(str(body["messages"]) for _, body in server.served).values()) == 1


def test_a_parked_node_is_unready_and_the_others_keep_their_keys(site):
    gateway, _, ready = site
    gateway.find_keys(6, WallClock(), 60, print)
    ready -= {"c/0", "c/2"}
    assert gateway.unready("abc").keys() == {"c/0", "c/2"}


def test_a_key_that_found_a_stand_in_is_found_again(site, monkeypatch):
    gateway, server, ready = site
    server.ready = lambda: ready if len(server.served) >= 12 else {"a/0"}
    keys = iter(map(str, range(2, 1000)))  # "1" would lead to a/0 anyway
    monkeypatch.setattr("secrets.token_hex", lambda _: next(keys))
    gateway.find_keys(6, WallClock(), 60, print)
    assert gateway.unready("abc") == {}


def test_a_replica_that_never_answers_is_refused(site):
    gateway, _, ready = site
    ready.remove("b/2")
    with pytest.raises(UnavailableError, match="b/2: no answer of chat"):
        gateway.find_keys(6, WallClock(), 0, print)


def test_with_few_sessions_no_hand_is_empty():
    assert [[each.name for each in hand.sessions] for hand in deal(WORKLOAD, 5)][3:] == [["s3"], ["s0"]]
