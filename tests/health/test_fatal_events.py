import pytest

from qual.errors import RackwrightError
from qual.hardware.nvml import ErrorKind, NvmlError
from rackwright.health.fatal_event import ServiceFiles
from rackwright.lab.simulator.identity import port_id
from tests.health.watched import BUS_IDS, OFF_THE_BUS, UNIT, UNOPENED, share_without

FATAL_AER = "pcieport {}: PCIe Bus Error: severity=Uncorrected (Fatal), type=Transaction Layer"


def uncorrected_error(node):
    node.node.cards[2].uncorrected = 0
    node.look()
    node.node.cards[2].uncorrected = 1


FATAL = {
    "Xid 79": lambda node: node.xid(2, 79),
    "Xid 119": lambda node: node.xid(2, 119),
    "fallen off the bus": lambda node: node.log(f"NVRM: GPU {BUS_IDS[2]}: GPU has fallen off the bus."),
    "had a fatal PCIe": lambda node: node.set_aer(port_id(2), "fatal", 1),
    "a fatal PCIe error": lambda node: node.log(FATAL_AER.format(port_id(2))),
    "uncorrected ECC": uncorrected_error,
    "is missing": lambda node: setattr(node.node.cards[2], "open_error", OFF_THE_BUS),
    "missing": lambda node: node.pull(2),
    "does not answer": lambda node: setattr(node.node.cards[2], "open_error", UNOPENED),
}
HARMLESS = {
    "an application's Xid": lambda node: node.xid(2, 31),
    "a remapped row": lambda node: node.xid(2, 63),
    "an unknown Xid": lambda node: node.xid(2, 9999),
    "a clean-up after another card": lambda node: node.xid(2, 45, "Ch 00000008 caused by previous Xid 79"),
    "correctable errors": lambda node: node.set_aer(BUS_IDS[2], "correctable", 500),
    "a disk's fatal PCIe error": lambda node: node.log(FATAL_AER.format("0000:02:00.0")),
    "one failed start": lambda node: node.log(
        f"NVRM: GPU {BUS_IDS[2]}: RmInitAdapter failed! (0x61:0x56:1610)"
    ),
    "no driver": lambda node: setattr(node.node, "has_driver", False),
    "a driver update": lambda node: [
        setattr(card, "open_error", NvmlError(ErrorKind.mismatch, "open the card"))
        for card in node.node.cards
    ],
}


@pytest.mark.parametrize("words", FATAL)
def test_a_fatal_event_takes_the_node_out_of_service(node, systemd, words):
    systemd.mark(UNIT, "active")
    FATAL[words](node)
    node.look(), node.look(30)
    node.service.stop_work()
    event = node.files.event()
    assert event.reason.startswith(f"GPU 2 ({BUS_IDS[2]}) ")
    assert words in event.reason
    assert (event.gpu, event.was_in_service, node.marker.exists(), systemd.active) == (2, True, False, set())
    assert (node.metric("node_fatal_event"), node.metric("node_in_service")) == ([1], [0])


@pytest.mark.parametrize("case", [*FATAL, *HARMLESS])
def test_a_disabled_card_and_a_harmless_event_do_not(node, systemd, case):
    systemd.mark(UNIT, "active")
    if case in FATAL:
        node.node.keep(share_without(2, version=2))
    (FATAL | HARMLESS)[case](node)
    assert (node.look(), node.look(600)) == (None, None)
    node.service.stop_work()
    assert (node.marker.exists(), systemd.active) == (True, {UNIT})


def test_a_card_that_is_slow_to_start_gets_time(node):
    for _ in range(2):
        node.node.cards[1].open_error = UNOPENED
        assert (node.look(), node.look(20)) == (None, None)
        node.node.cards[1].open_error = None
        assert node.look() is None


def test_a_card_that_is_missing_at_boot_is_seen_with_no_driver(node):
    node.boot()
    node.pull(0)
    node.node.has_driver = False
    node.look()
    assert node.look().reason == f"GPU 0 ({BUS_IDS[0]}) is missing"


def test_a_wedged_driver_is_blamed_on_no_card(node):
    def count():
        raise NvmlError(ErrorKind.other, "count the GPUs")

    node.node.count = count
    assert node.look() is None
    assert (node.look(30).reason, node.metric("gpu_present")) == ("none of its GPUs answers", [0] * 4)


def test_cards_that_move_onto_a_dead_ones_bus_id_do_not_take_its_number(node):
    cards = node.node.cards
    dead = cards.pop(1)
    for card, bus_id in zip(cards, BUS_IDS, strict=False):
        card.bus_id = bus_id
    assert node.look().reason == "GPU 1 is missing"
    assert "add 1 to node_disabled_gpus" in node.node.keep(share_without(3, version=2)).problem

    uneven = share_without(1, version=3).model_copy(update={"limits_watts": (400, 400, 150, 150)})
    report = node.node.keep(uneven)
    assert (report.problem, report.provisional, node.node.limits) == (None, True, [150] * 3)
    node.files.clear(node.files.event().id)
    assert (node.look(), node.metric("gpu_present", gpu=2, uuid=cards[1].uuid)) == (None, [1])

    dead.serial = "second"
    cards.insert(1, dead)
    for card, bus_id in zip(cards, BUS_IDS, strict=True):
        card.bus_id = bus_id
    assert (node.node.keep().provisional, node.node.limits) == (False, [400, 400, 150, 150])


def test_the_event_outlasts_a_reboot_and_a_marker_that_comes_back(node):
    node.xid(1, 119)
    event = node.look()
    node.boot()
    node.marker.touch()
    assert (node.look(), node.marker.exists()) == (event, False)


def test_a_cleared_event_does_not_return_and_one_in_the_gap_is_found(node):
    node.log(f"NVRM: GPU {BUS_IDS[2]}: GPU has fallen off the bus.")
    event = node.look()
    assert (node.files.clear(event.id), node.files.clear(event.id)) == (True, False)
    node.stop()
    assert node.look() is None
    node.stop()
    node.xid(3, 48)
    assert (node.look().gpu, node.look().was_in_service) == (3, False)


def test_a_pass_does_not_clear_what_came_during_the_test(node):
    node.xid(1, 119)
    before_the_test = node.look()
    node.xid(3, 79)
    assert "Xid 119" in node.look().reason
    with pytest.raises(RackwrightError, match=r"since its test began, GPU 3 .* Xid 79"):
        node.files.clear(before_the_test.id)


def test_a_card_that_stays_missing_is_one_event_until_it_is_disabled(node):
    node.pull(2)
    node.look()
    event = node.look()
    assert node.look() == event
    node.files.clear(event.id)
    event = node.look()
    node.node.keep(share_without(2, version=2))
    assert node.files.clear(event.id)
    assert node.look() is None


def test_the_log_from_before_the_first_agent_is_history(node):
    node.stop()
    (node.store.folder / "health.json").unlink()
    node.xid(1, 79)
    assert (node.look(), node.metric("gpu_xid_total", gpu=1, code=79)) == (None, [0])


def test_a_full_disk_keeps_no_node_in_service(node, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(ServiceFiles, "save", refuse)
        node.xid(1, 79)
        assert (node.look().was_in_service, node.marker.exists()) == (True, False)
        node.stop()
        assert node.look().gpu == 1
    node.look()
    assert node.files.event().gpu == 1


def test_a_damaged_record_keeps_the_node_out_until_it_passes(node):
    node.files.event_path.write_bytes(b"\xff{")
    event = node.look()
    assert ("damaged" in event.reason, node.marker.exists()) == (True, False)
    assert node.files.clear(node.files.event().id)
