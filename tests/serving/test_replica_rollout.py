"""One node's changes of model, with the real store and files, and units that are fakes."""

import json

import pytest

from qual.errors import InputError
from qual.hardware.nvml import GpuProcess
from rackwright.power.job_marks import Mark, Marks
from rackwright.serving.replicas import cards, programs
from rackwright.serving.replicas.orders import Order, Wanted
from rackwright.serving.replicas.records import Policy, Status
from rackwright.serving.replicas.rollout import Rollout
from rackwright.serving.replicas.steps import steps_between
from rackwright.site.served import Model
from tests.serving.replica_fakes import FakeUnits, launch, node_files, spec


class Node:
    def __init__(self, root):
        self.root, self.files = root, node_files(root)
        self.units, self.busy_gpus = FakeUnits(self.files), set()

    def read_cards(self, numbers, *_):
        trainer = GpuProcess(77, "trainer", "ana", None, compute=True)
        return [cards.Card(each, "", 0, 0, (trainer,) * (each in self.busy_gpus)) for each in numbers]

    def wanted(self, name="chat", gpus=(0, 1), source="v1", **changes):
        folder = self.root / "sources" / source
        if source != "absent" and not folder.exists():
            folder.mkdir(parents=True)
            (folder / "config.json").write_text(json.dumps({"model_type": "llama"}))
            (folder / "model.safetensors").write_text(source)
        return Wanted(model=Model(source=str(folder)), launch=launch(name, gpus, **changes))

    def rollout(self, phase, wanted, policy=None, **settings):
        policy = Policy(gpu_count=4, **policy or {})
        order = Order(
            phase=phase, wanted=wanted, policy=policy, folder=self.root / "disk", hub_endpoint="", **settings
        )
        return Rollout(order, self.files, self.units, lambda _: None)

    def apply(self, *wanted, **settings):
        self.units.events.clear()
        outcome = self.rollout("start", wanted, **settings).run()
        for phase in ("replace", "remove"):
            if phase in outcome.pending and not (outcome.failure or outcome.deferral):
                outcome = self.rollout(phase, wanted, **settings).run()
        return outcome

    @property
    def serving(self):
        return [f"{each.model}@{each.slot}" for each in self.files.shown() if each.ready]

    @property
    def stored(self):
        return sorted(path.read_text() for path in self.root.glob("disk/weights/*/model.safetensors"))


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = Node(tmp_path)
    monkeypatch.setattr(cards, "read_cards", node.read_cards)
    monkeypatch.setattr(programs, "our_container_ids", list)
    assert node.apply(node.wanted()).failure is None
    return node


@pytest.mark.parametrize(
    ("present", "wanted", "steps"),
    [
        ([spec()], [spec()], []),
        ([spec()], [spec(weights="/other")], ["change chat on GPU 0+1"]),
        ([spec()], [spec(gpus=(2, 3))], ["remove chat on GPU 0+1", "start chat on GPU 2+3"]),
        ([spec(gpus=(0,))], [spec(gpus=(1,), slot=0)], ["replace chat on GPU 0 by chat on GPU 1"]),
        (
            [spec("a", (0, 1)), spec("b", (2, 3))],
            [spec("c", (0,)), spec("d", (1, 2))],
            ["replace a on GPU 0+1 and b on GPU 2+3 by c on GPU 0 and d on GPU 1+2"],
        ),
    ],
)
def test_replicas_change_together_only_if_they_claim_each_others_place(present, wanted, steps):
    assert list(map(str, steps_between(present, wanted))) == steps


def test_a_plan_that_does_not_change_restarts_nothing_even_with_new_timeouts(node):
    assert node.apply(node.wanted()).changes == ()
    node.apply(node.wanted(), policy={"drain_seconds": 7})
    assert (node.units.events, node.files.ledger().policy.drain_seconds) == ([], 7)


def test_the_first_phase_fetches_and_starts_but_stops_nothing_that_serves(node):
    outcome = node.rollout("start", (node.wanted(source="v2"), node.wanted("code", (2, 3)))).run()
    assert (node.units.events, outcome.pending) == (["+chat@0", "+code@2"], ("replace",))
    assert node.stored == ["v1", "v2"]


def test_a_nodes_replicas_change_one_after_the_other(node):
    node.apply(node.wanted(), node.wanted(gpus=(2, 3)))
    node.apply(node.wanted("new"), node.wanted("new", (2, 3)))
    assert node.units.events == ["-chat@0", "+new@0", "-chat@2", "+new@2"]


def test_a_model_that_moves_starts_in_its_new_place_first(node):
    node.apply(node.wanted(gpus=(2, 3)))
    assert node.units.events == ["+chat@2", "-chat@0"]
    node.units.reboot()
    assert list(node.units.running) == [2]


def test_a_broken_model_gives_way_with_those_that_shared_its_cards_and_nothing_else_changes(node):
    node.apply(node.wanted(), node.wanted("code", (2, 3)))
    outcome = node.apply(node.wanted("fine", (0,)), node.wanted("broken", (1,)), node.wanted("later", (2, 3)))
    assert node.units.events == ["-chat@0", "+fine@0", "+broken@1", "-fine@0", "-broken@1", "+chat@0"]
    assert (outcome.gave_way, node.serving) == (True, ["chat@0", "code@2"])
    assert "| ValueError: the cause\nIt gave way to the model before it: chat on GPU 0+1" in outcome.failure


def test_weights_that_cannot_be_fetched_cost_no_running_model(node):
    outcome = node.apply(node.wanted(source="absent"))
    assert "No model was changed" in outcome.failure
    assert (node.units.events, outcome.gave_way) == ([], False)


def test_a_refused_plan_still_starts_the_models_that_worked(node):
    node.units.stop([0])
    assert node.rollout("start", None).run().changes == ("start chat on GPU 0+1",)
    assert (node.serving, node.stored) == (["chat@0"], ["v1"])


def test_a_job_that_is_told_to_end_goes_back_first(node):
    def interrupt(spec):
        if spec.launch.name == "new":
            raise KeyboardInterrupt

    node.units.before_start = interrupt
    with pytest.raises(KeyboardInterrupt):
        node.apply(node.wanted("new"))
    assert node.serving == ["chat@0"]


@pytest.mark.parametrize(
    "recover", [lambda node: node.units.reboot(), lambda node: node.apply(node.wanted())]
)
def test_a_trial_that_was_cut_off_ends_on_the_last_model_that_worked(node, recover):
    node.units.stop([0])
    node.files.begin_trial(spec("new", (1, 2)))
    node.units.start(1)
    recover(node)
    assert (node.serving, list(node.units.running)) == (["chat@0"], [0])


def test_a_shutdown_during_a_trial_is_not_blamed_on_the_model(node):
    node.units.shuts_down = True
    outcome = node.apply(node.wanted("broken"))
    assert outcome.failure is None
    assert "shut down during the change" in outcome.deferral
    assert node.files.spec(0).launch.name == "chat"


def test_an_emergency_during_a_trial_defers_the_node_and_keeps_the_old_model_for_later(node):
    node.units.before_start = lambda _: (node.files.agent.folder / "workloads-stopped").touch()
    outcome = node.apply(node.wanted("new"))
    assert (outcome.failure, node.units.running) == (None, {})
    assert "emergency" in outcome.deferral
    assert node.files.spec(0).launch.name == "chat"


@pytest.mark.parametrize(
    "busy_gpu", [0, 2]
)  # it would keep the old model from coming back, or the new one out
def test_someone_elses_work_defers_a_change_unless_the_node_is_named(node, busy_gpu):
    node.busy_gpus = {busy_gpu}
    outcome = node.apply(node.wanted(gpus=(1, 2)))
    assert f"trainer (pid 77, owner ana) on GPU {busy_gpu}" in outcome.deferral
    assert node.units.events == []
    node.apply(node.wanted(gpus=(1, 2)), may_disturb=True)
    assert (node.serving, node.files.disturb_marker.exists()) == (["chat@1"], False)


def test_there_is_no_way_back_onto_a_disabled_card(node):
    node.apply(node.wanted("broken", (0,)), policy={"disabled_gpus": (1,)})
    assert node.units.running == {}
    node.units.reboot()
    assert node.units.running == {}


def test_old_weights_go_but_the_previous_ones_stay(node):
    for source in ("v2", "v3"):
        node.apply(node.wanted(source=source))
    node.apply(node.wanted(source="v3", arguments=("--seed", "1")))
    assert node.stored == ["v2", "v3"]


def test_a_change_needs_room_for_two_copies_and_no_more(node):
    node.apply(node.wanted(source="v2"))
    node.rollout("start", (node.wanted(source="v3"),)).run()
    assert node.stored == ["v2", "v3"]


def test_the_last_replica_of_a_stranded_model_is_neither_changed_nor_removed(node):
    for wanted in ([node.wanted(source="v2")], []):
        assert "It keeps chat on GPU 0+1" in node.apply(*wanted, stranded=("chat",)).deferral
        assert node.units.events == []
    node.apply(node.wanted(gpus=(2, 3)), stranded=("chat",))
    assert node.serving == ["chat@2"]


def test_requests_that_outlast_the_drain_are_told_of(node):
    node.files.save_status(0, Status(digest="", cut_off=3))
    assert "cut off 3 of the requests to chat" in " ".join(node.apply().changes)


def test_check_mode_tells_the_changes_and_makes_none(node):
    assert node.rollout("start", (node.wanted(),)).preview().changes == ()
    assert node.rollout("start", (node.wanted(source="v2"),)).preview().changes == ("change chat on GPU 0+1",)
    assert (node.units.events, node.stored) == (["+chat@0"], ["v1"])


def test_the_ledger_is_private_and_a_damaged_one_is_named(node):
    path = node.root / "var/lib/rackwright/replicas.json"
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text("{")
    with pytest.raises(InputError, match=r"replicas\.json is damaged"):
        node.apply()


def test_a_resting_replica_is_left_alone_and_no_model_changes_on_a_jobs_cards(node):
    node.files.unmark_ready(0)
    node.files.rests.ask([0], 60)
    node.busy_gpus = {0}
    outcome = node.apply(node.wanted())
    assert (outcome.changes, outcome.deferral, outcome.failure, outcome.replicas[0].resting) == (
        (),
        None,
        None,
        True,
    )
    Marks(node.root).put("7", Mark("ana", [1]))
    assert "Slurm job 7 of ana" in node.apply(node.wanted(source="v2"), may_disturb=True).deferral
    assert node.units.events == []
