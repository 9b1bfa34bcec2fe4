"""With one of these texts damaged, a node's state can still be read and planned on."""

import json

from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError
from rackwright.provision.driver import plan_driver
from rackwright.provision.kernel import plan_kernel
from rackwright.provision.state import NodeState, parse_state
from rackwright.provision.text import json_settings
from tests.fuzzing import fuzz
from tests.provision.test_node_state import BARE

PACKAGES = "ii \tlibnvidia-compute\t590.48.01-0ubuntu1\nhi \tlinux-generic\t6.8.0-90.90\niF \tdkms\t3\n"
TEXTS = {
    "os_release": BARE["os_release"],
    "driver_banner": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  590.48.01  Release Build",
    "running_kernel_module": "590.48.01\n",
    "gpus": "00000000:01:00.0, GPU-a, RTX 4090, 450.00, Enabled, 590.48.01\n",
    "qualified_as": '{"format": 1, "verdict": "pass"}',
    "share": '{"epoch": 1, "version": 1, "limits_watts": [450]}',
    "binding": '{"format": 1, "bus_ids": ["0000:01:00.0"]}',
    "agent_answer": '{"limits_watts": {"0000:01:00.0": 450}}',
    "fatal_event": '{"format": 1, "id": "a", "reason": "Xid 79"}',
}
PUT = st.one_of(st.text('\t\n\r\0 ,."[]{}:-09e', max_size=4), st.text(max_size=4))


def damaged(text, start, length, put):
    start %= len(text) + 1
    return text[:start] + put + text[start + length :]


@fuzz(150)
@given(st.sampled_from(sorted(TEXTS)), st.integers(0, 120), st.integers(0, 20), PUT)
def test_any_damage_to_one_text(name, start, length, put):
    state = parse_state(
        BARE | {"packages": PACKAGES} | TEXTS | {name: damaged(TEXTS[name], start, length, put)}
    )
    assert NodeState.from_roles(state.for_roles()) == state
    assert state.gpus or state.gpu_error
    assert set(plan_driver(state, "590.48.01").hold) <= set(state.packages)
    assert set(plan_kernel(state, "6.8", ["linux-generic"], driver_stays=True).remove) <= set(state.packages)


@fuzz(100)
@given(st.integers(0, 40), st.integers(0, 20), PUT)
def test_any_damage_to_a_settings_file(start, length, put):
    text = damaged('{"runtimes": {"a": [1]}, "debug": true}', start, length, put)
    try:
        found = json_settings(text, "daemon.json")
    except InputError:
        return
    assert found == json.loads(text.removeprefix("\ufeff").rstrip() or "{}")
