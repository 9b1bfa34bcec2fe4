import pytest

from qual.errors import InputError
from rackwright.lab.simulator.node import read_node_file

NODE = "gpus:\n  - model: RTX4090\n    faults:\n      speed: 0.5\n"


def card(text):
    return f"gpus: [{{model: rtx4090, {text}}}]"


@pytest.mark.parametrize(
    "content", [NODE.encode(), NODE.replace("\n", "\r\n").encode("utf-8-sig"), NODE.encode("utf-16")]
)
def test_files_as_people_save_them(tmp_path, content):
    path = tmp_path / "node.yml"
    path.write_bytes(content)
    (gpu,) = read_node_file(path).gpus
    assert (gpu.model, gpu.shipped_limit_watts, gpu.faults.speed) == ("rtx4090", 450, 0.5)


def test_faults_that_are_commented_out_leave_a_healthy_card(tmp_path):
    path = tmp_path / "node.yml"
    path.write_text(NODE.replace("speed", "# speed"))
    assert read_node_file(path).gpus[0].faults.speed == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "expected a mapping"),
        ("gpus: []", "gpus: List should have at least 1"),
        ("gpus: [" + "{model: h100}, " * 9 + "]", "at most 8"),
        ("gpus: [{model: gtx1}]", "gpus[0].model: unknown model 'gtx1'. Models: rtx4090"),
        (card("power_limit_watts: 900"), "takes 150 to 600"),
        (card("faults: {sped: 0.5}"), "gpus[0].faults: unknown key 'sped'. Did you mean speed?"),
        (card("faults: {speed: 70}"), "gpus[0].faults.speed: Input should be less than or equal to 1"),
        (card("faults: {speed: .nan}"), "gpus[0].faults.speed"),
        (card("faults: {speed: yes}"), "speed takes a number"),
        (card("faults: {link_generation: 5}"), "at most 4"),
        (card("faults: {link_width: yes}"), "link_width takes a number"),
        (card("faults: {xid: [yes]}"), "gpus[0].faults.xid[0]: Input should be a valid integer"),
        (card("faults: {xid_before: [0]}"), "gpus[0].faults.xid_before[0]"),
        (card("faults: {aer_per_second: -5}"), "gpus[0].faults.aer_per_second"),
        (card("faults: {hang_silently: true}"), "needs hang_after_seconds"),
        (card("faults: {ecc_correctable: 3}"), "rtx4090 has ECC off"),
        ("gpus: [{model: rtx4080super, faults: {remap: failed}}]", "reports no remapped rows"),
        (card("memory_mib: 1"), "gpus[0].memory_mib"),
        (card("") + "\nhost: {dimm: 7}", "host: unknown key 'dimm'. Did you mean dimms?"),
        (card("") + "\ncuda_order: [1]", "each GPU from 0 to 0 once"),
        (NODE + "    faults: {}", "node.yml:5: not valid YAML: 'faults' is given twice"),
        ("gpus:\n\t- a", "node.yml:2: not valid YAML"),
        ("gpus:\xc2\xa0\n  - model: h100", "non-breaking spaces"),
        ("# caf\xe9", "Save it as UTF-8"),
        pytest.param("[" * 5000, "not valid YAML", id="deep"),
        pytest.param("#" * 70_000, "larger than 64 KiB", id="huge"),
    ],
)
def test_a_bad_file_gets_a_message_with_its_place(tmp_path, content, message):
    path = tmp_path / "node.yml"
    path.write_bytes(content.encode("latin-1"))
    with pytest.raises(InputError) as raised:
        read_node_file(path)
    assert str(raised.value).startswith(str(path))
    assert message in str(raised.value)
