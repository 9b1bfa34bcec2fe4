"""What a node does around jobs: its hooks, its state in Slurm, and what it tells the scheduler."""

import pytest

from rackwright.agent.occupancy import OccupancyWatch
from rackwright.power.job_marks import Mark, Marks
from rackwright.power.messages import Order, Rest
from rackwright.serving.replicas.records import Ledger, Proven
from rackwright.slurm import hooks, programs, watch
from tests.serving.replica_fakes import FIGURES, node_files, spec

MARK = Mark("ana", [2, 3], ["GPU-c", "GPU-d"], ["0", "1"])


@pytest.fixture
def files(tmp_path):
    files = node_files(tmp_path)
    files.save_ledger(
        Ledger(proven={slot: Proven(spec=spec(gpus=(slot, slot + 1)), figures=FIGURES) for slot in (0, 2)})
    )
    return files


@pytest.mark.parametrize(
    ("bound", "visible"), [("0,1", "GPU-c,GPU-d"), ("1", "GPU-d"), ("GPU-d", "GPU-d"), ("", "-1")]
)
def test_a_task_sees_the_plans_cards_in_place_of_slurms(files, bound, visible):
    Marks(files.root).put("7", MARK)
    lines = hooks.task_prolog(files.root, {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": bound})
    assert list(lines) == [f"export CUDA_VISIBLE_DEVICES={visible}"]


def test_a_job_outside_the_plan_sees_no_card(files):
    said, exported = hooks.task_prolog(files.root, {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "0"})
    assert ("outside the plan" in said, exported) == (True, "export CUDA_VISIBLE_DEVICES=-1")


@pytest.mark.parametrize(
    ("state", "reason", "bar", "update"),
    [
        ("idle", "none", "not qualified", ("State=DRAIN", "Reason=rackwright: not qualified")),
        ("idle+drain", "rackwright: not qualified", "not qualified", None),
        ("idle+drain", "rackwright: not qualified", None, ("State=UNDRAIN", "Reason=none")),
        ("idle+drain", "a new fan", None, None),
        ("idle+drain", "a new fan", "not qualified", None),
    ],
)
def test_only_our_own_drain_is_ended(monkeypatch, state, reason, bar, update):
    commands = []
    monkeypatch.setattr(programs, "table", lambda *_: [{"StateComplete": state, "Reason": reason}])
    monkeypatch.setattr(programs, "run", lambda *command: commands.append(command[3:]))
    watch.tell_slurm("a", bar)
    assert commands == ([update] if update else [])


def test_each_gate_is_a_bar(files):
    bars = [watch.bar_of(files)]
    (files.agent.folder / "workloads-stopped").touch()
    bars.append(watch.bar_of(files))
    (files.root / "var/lib/rackwright/in-service").unlink()
    bars.append(watch.bar_of(files))
    (files.root / "var/lib/rackwright/drained").write_text("its retirement\n")
    assert [*bars, watch.bar_of(files)] == [
        None,
        "in maintenance",
        "not qualified",
        "drained for its retirement",
    ]


def test_a_rest_ends_with_its_term_but_not_while_a_job_has_the_cards(files):
    occupancy = OccupancyWatch(files)

    def states():
        return [each.state for each in occupancy.look({}).replicas]

    occupancy.pass_on(Order(share=None, rest=Rest(slots=(0, 2), seconds=60)))
    occupancy.pass_on(Order(share=None))
    files.of_slot(0, "container").write_text("abc")
    assert states() == ["draining", "resting"]
    Marks(files.root).put("7", MARK)
    occupancy.pass_on(Order(share=None, rest=Rest(slots=(0, 2), seconds=0)))
    assert states() == ["loading", "resting"]
    Marks(files.root).remove("7")
    assert states() == ["loading", "loading"]


def test_a_process_is_known_by_its_cgroup(files):
    cgroups = {1: "docker-abc.scope", 2: "slurmstepd.scope/job_7/step_batch", 3: "docker-def.scope"}
    for pid, cgroup in cgroups.items():
        (files.root / f"proc/{pid}").mkdir(parents=True)
        (files.root / f"proc/{pid}/cgroup").write_text(f"0::/system.slice/{cgroup}\n")
    files.rests.ask([2], 60)
    files.of_slot(0, "container").write_text("abc")
    seen = OccupancyWatch(files, files.root / "proc").look({0: {1}, 1: {1, 3}, 2: {2}, 3: set(), 4: {99}})
    assert seen.holders == {0: "replica", 1: "unknown", 2: "job", 3: "none", 4: "unknown"}
