"""Which nodes are shipped, at what limit, and what the site is known by."""

import pytest

from qual.errors import InputError
from rackwright.provision.state import NodeState
from rackwright.shipping.admission import buyer_keys, named_nodes, obstacles, soak_limit, soak_seconds
from rackwright.shipping.marks import site_marks
from tests.shipping.used_node import private_key, public_key

SHARE = {
    "safe_limits_watts": [364, 364, 329, 329],
    "reason": "circuit L1",
    "group": "rack1",
    "disabled_gpus": [],
}
KEY = public_key()


@pytest.mark.parametrize("given", ["a,b", " a, b,a ", "a b", ["a", "b"]])
def test_names_as_people_type_them(given):
    assert named_nodes(given, "abc", [], "abc") == ["a", "b"]


@pytest.mark.parametrize(
    ("given", "says"),
    [
        (None, "-e ship_nodes="),
        (",", "-e ship_nodes="),
        ("all", "not in gpu_nodes"),
        (True, "Give nodes' names"),
        ("c", "--limit leaves out c"),
        ("d", "reinstate_nodes=d"),
    ],
)
def test_only_named_nodes_are_shipped(given, says):
    with pytest.raises(InputError, match=says):
        named_nodes(given, ["a", "c"], ["d"], ["a"])


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"in_service": True, "has_key": True}, "enrolled. Retire it first"),
        ({"has_key": True}, "Retire it first"),
        ({"is_control": True}, "control host"),
        ({"runs_ansible": True}, "Ansible runs on it"),
        ({"may_reboot": False}, "site_allow_reboot"),
        ({"disabled_gpus": [2]}, "disabled card"),
    ],
)
def test_a_node_that_is_not_free_to_go_is_refused(change, says):
    def refusals(is_control=False, has_key=False, may_reboot=True, disabled_gpus=(), **state):
        node = NodeState(platform="", architecture="", python="", running_kernel="", next_kernel="", **state)
        return obstacles(node, SHARE | {"disabled_gpus": disabled_gpus}, is_control, has_key, may_reboot)

    (refusal,) = refusals(**change)
    assert (says in refusal, refusals()) == (True, [])


def status(emergency=None, **node):
    reserved = {"state": "reserved", "shares_watts": None, "waiting_for": []}
    watts = dict.fromkeys(("reserved_watts", "safe_limits_watts"), [450] * 4)
    return {"nodes": {"a": reserved | watts | node}, "groups": {"rack1": {"emergency": emergency}}}


@pytest.mark.parametrize(
    ("told", "watts"),
    [
        (None, 329),
        (status(), 329),
        (status(reserved_watts=[200] * 4), 200),
        (status(safe_limits_watts=[210]), 210),
    ],
)
def test_the_soak_is_at_the_lowest_share_that_anyone_knows(told, watts):
    limit = soak_limit("a", SHARE, told)
    assert (limit.watts, limit.obstacle) == (watts, "")


@pytest.mark.parametrize(
    ("told", "says"),
    [
        (status(waiting_for=["b"]), "waits for b"),
        (status(emergency={"watts": 1}), "emergency"),
        (status(state="enrolled"), "Retire it first"),
        (status(shares_watts=[450] * 4), "Retire it first"),
        (status(reserved_watts=[0] * 4), "keeps no watts"),
        ({"nodes": {}, "groups": {}}, "keeps no watts"),
    ],
)
def test_no_soak_without_room(told, says):
    limit = soak_limit("a", SHARE, told)
    assert (limit.watts, says in limit.obstacle) == (0, True)


def test_a_soaks_length():
    assert [soak_seconds(hours) for hours in (0.002, "8", 720)] == [7, 28_800, 2_592_000]
    for hours in (0, -1, 721, "8h", "nan", None):
        with pytest.raises(InputError, match="ship_soak_hours"):
            soak_seconds(hours)


def test_the_buyers_keys_as_files_are_saved():
    assert (
        buyer_keys(f"\ufeff# ours\r\n{KEY}\tJürgen \r\n\r\n")
        == buyer_keys([f"{KEY} Jürgen"])
        == [f"{KEY} Jürgen"]
    )
    assert buyer_keys([]) == []
    assert buyer_keys(KEY.replace("AAAAI", "AAAAI\n")) == [KEY]  # as mail wraps it


@pytest.mark.parametrize(
    "text", [KEY[:-8], "buyer.pub", f'from="a.invalid" {KEY}', private_key(), None], ids=range(5)
)
def test_what_would_lock_the_buyer_out_is_refused_and_not_shown(text):
    with pytest.raises(InputError, match="ship_buyer_keys") as refusal:
        buyer_keys(text)
    assert str(text) not in str(refusal.value)


def test_the_sites_marks_come_from_every_host_but_leave_out_the_nodes_own_name():
    hosts = {
        "a.site.invalid": {
            "ansible_host": "a.lan.invalid",
            "ansible_become_password": "ubuntu",
            "nvidia_driver_repository": "https://me:long%2Fpassword@Mirror.invalid:8443/cuda",
            "container_toolkit_repository": "https://get.public.invalid/",
            "serving_vllm_image": "images.invalid:5000/vllm/vllm:1",
            "serving_llama_cpp_image": "library/llama:1.2",
            "docker_daemon_options": {"insecure-registries": ["cache.invalid"]},
            "gateway_url": "https://127.0.0.1:8443",
        },
        "control": {"ansible_host": "c.lan.invalid", "serving_hub_token": "made-up-hub-token"},
    }
    marks = site_marks("a.site.invalid", hosts, ["office.invalid"], ["public.invalid"])
    names = ("c.lan", "cache", "images", "mirror", "office")
    assert set(marks.addresses) == {"control", *(f"{name}.invalid" for name in names)}
    assert marks.secrets == {
        "long/password": "nvidia_driver_repository",
        "made-up-hub-token": "serving_hub_token",
    }
