"""The units that the roles install, against the code that counts on them."""

import re
from pathlib import Path

import pytest

from qual.errors import InputError
from rackwright.power import timing
from rackwright.power.agent.gate import Gate
from rackwright.provision.workloads import foreign_units, workload_units

ROLES = Path(__file__).parents[2] / "roles"
AGENT = dict(
    re.findall(
        r"^(\w+)=(.*)", (ROLES / "power_agent/files/rackwright-agent.service").read_text(), re.MULTILINE
    )
)


def test_a_frozen_agent_is_ended_and_its_cards_lowered_within_a_leases_span():
    assert float(AGENT["WatchdogSec"]) == timing.WATCHDOG_SECONDS
    assert AGENT["WatchdogSignal"] == "SIGKILL"
    # Systemd waits after the watchdog's signal, again after its own kill, and then for the hook.
    abort_seconds, stop_seconds = float(AGENT["TimeoutAbortSec"]), float(AGENT["TimeoutStopSec"])
    assert abort_seconds + 2 * stop_seconds <= timing.STOP_HOOK_SECONDS
    hook = re.fullmatch(r"-\S+/rackwright-agent apply --wait (\d+)", AGENT["ExecStopPost"])
    assert int(hook[1]) < stop_seconds


@pytest.mark.parametrize(
    "unit", ["serving/files/rackwright-model@.service", "power_agent/templates/workload.conf.j2"]
)
def test_workloads_wait_for_the_limits_and_heed_the_agents_stop(unit):
    text = (ROLES / unit).read_text()
    assert f"\nConditionPathExists=!{Gate(Path('/var/lib', AGENT['StateDirectory'])).path}\n" in text
    assert re.search(r"^After=.*rackwright-limits.service", text, re.MULTILINE)


def test_only_the_users_own_units_need_a_drop_in():
    assert foreign_units(["rackwright-model@0.service", "train@1.service", "train@1.service"]) == [
        "train@1.service"
    ]


def test_every_slot_is_a_workload_whatever_the_user_lists():
    assert workload_units(["train.service"], 2) == [
        "rackwright-model@0.service",
        "rackwright-model@1.service",
        "train.service",
    ]


@pytest.mark.parametrize(
    "names",
    [
        *(None, "trainer.service", [1], ["trainer"], ["../x.service"], ["--now.service"]),
        *(["rackwright-agent.service"], ["rackwright-limits.service"]),
    ],
)
def test_what_is_no_list_of_workloads_is_refused(names):
    with pytest.raises(InputError, match="site_workload_units"):
        workload_units(names)
