"""Whatever people bring gives a result that holds together, or a message."""

import contextlib
import gzip
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from qual import options
from qual.checks.network import parse_server
from qual.errors import InputError
from qual.fleet import read_fleet
from qual.hardware import smbios
from qual.logs import saved
from qual.logs.parser import parse
from qual.profile import builtin_profiles
from qual.report import worst
from qual.reports import log_summary
from qual.reports.files import parse_report
from qual.reports.fleet_page import fleet_page
from qual.reports.junit import junit_xml
from qual.reports.node_page import node_page
from qual.verdicts import judge
from tests.fuzzing import fuzz
from tests.qual import fleets
from tests.qual import kernel_lines as lines
from tests.qual.mutations import YAML_PIECES, spoilt_document, spoilt_text, with_value

PROFILE = builtin_profiles()["rtx4090x4"].model_dump()
# Of a simulated node with many faults. Its disk, network and fleet figures are made up.
REPORT = json.loads(Path(__file__).with_name("simulated_report.json").read_bytes())
LOG_PARTS = [
    *map("\n".join, (lines.RECEIVER_ERROR, lines.SURPRISE_DOWN, lines.LOST_AT_PROBE, lines.START_FAILED)),
    *(*lines.off_the_bus(), lines.xid(31, pid=7), lines.xid(45, "caused by previous Xid 48")),
    *(lines.recovery(), lines.FATAL_SXID, lines.inaccessible("nvidia"), "Linux version 6.8.0"),
    f"message repeated 3 times: [ {lines.xid(13)}]",
    f"NVRM: GPU at PCI:{lines.CARD}: GPU-00000000-0000-0000-0000-000000000000",
    "{1}[Hardware Error]: event severity: fatal\n{1}[Hardware Error]: section_type: PCIe error",
    f"{{1}}[Hardware Error]: device_id: {lines.CARD}",
    f"nvidia {lines.CARD}: aer_status: 0x00000001, aer_mask: 0x00000000",
    f"pcieport {lines.PORT}: AER: Corrected error received: id=4100",
]
LOG_PIECES = ["\n", "\r", "\0", "\x1b[31m", "\x1b", "İ", "٣", "9" * 30, ":", "(", "NVRM: ", "[77]: "]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@fuzz(200)
@given(
    parts=st.lists(spoilt_text(LOG_PARTS, LOG_PIECES), max_size=6),
    encoding=st.sampled_from(["utf-8", "utf-16", "utf-16-be", "latin-1"]),
    packed=st.booleans(),
    cut=st.sampled_from([None, None, None, -1, 3, 40]),
)
def test_a_kernel_log(folder, parts, encoding, packed, cut):
    content = "\n".join(parts).encode(encoding, errors="replace")
    (folder / "log").write_bytes((gzip.compress(content) if packed else content)[:cut])
    with contextlib.suppress(InputError):
        read = list(saved.read_lines(folder / "log"))
        events = parse(read)
        for event in events:
            assert 1 <= event.line <= len(read)
            assert event.count >= 1
            assert re.fullmatch(r"([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])?", event.bus_id or "")
            assert (event.kind == "xid") == (event.code is not None)
            assert (event.kind == "aer") == (event.severity is not None)
        assert all(line.isprintable() for line in log_summary.lines(events, {}, None, len(read)))


@fuzz(100)
@given(
    spoilt_text([yaml.safe_dump(PROFILE), json.dumps(PROFILE)], YAML_PIECES)
    | spoilt_document(PROFILE).map(json.dumps)
)
@example("gpu: !!bool maybe")
@example("gpu: !!timestamp today")
@example("gpu_count: !!int ''")
@example('gpu: "\\U99999999"')
def test_a_profile(folder, text):
    (folder / "profile").write_bytes(text.encode(errors="replace"))
    with contextlib.suppress(InputError):
        profile = options.read_profile(str(folder / "profile"))
        fed = sorted(gpu for supply in profile.supplies.values() for gpu in supply.gpus)
        assert fed == list(range(profile.gpu_count))
        assert 0 < profile.power_floor_watts <= profile.power_limit_watts


@fuzz(60)
@given(spoilt_document(REPORT))
@example(with_value(REPORT, ("measurements", "settings", "buffer_mib"), 10**400))
@example(with_value(REPORT, ("measurements", "seconds"), 1e308))
@example(with_value(REPORT, ("gpus", 0, "rates", "burn", "fleet_median"), 1e9))
def test_a_report_that_is_judged_again(document):
    with contextlib.suppress(InputError):
        stored = parse_report(json.dumps(document).encode(), "report.json")
        report = judge(stored.measurements)
        assert report.verdict is worst([report.verdict, *(each.verdict for each in report.findings)])
        for each in (stored, report):
            assert "<script>" not in node_page(each)
            ElementTree.fromstring(junit_xml(each))


@pytest.fixture(scope="module")
def fleet_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    for name in ("node01", "node01", "node02"):
        fleets.store(folder, fleets.run(name, day=-len(list(folder.glob("*"))) - 1))
    return folder


@fuzz(60)
@given(spoilt_document(REPORT))
def test_one_report_of_a_fleet_hides_no_other(fleet_folder, document):
    (fleet_folder / "node01" / "report.json").write_text(json.dumps(document))
    fleet = read_fleet(fleet_folder)

    assert sorted([*fleet.nodes, *fleet.unreadable]) == ["node01", "node02"]
    assert "node02/report.html" in fleet_page(fleet)


@fuzz(300)
@given(
    spoilt_text(
        ["1h30m", "450,329.5", "0000:01:00.0,00000000:4B:00.0", "0, 2", "[::1]:5201", "a.invalid:80"],
        [",", ":", ".", " ", "-", "nan", "1e9", "٣", "\n", "9" * 30],
    )
)
def test_the_lists_and_times_of_the_command_line(text):
    with contextlib.suppress(InputError):
        assert 5 <= options.read_duration_seconds(text) <= options.MAX_SECONDS
    with contextlib.suppress(InputError):
        assert all(1 <= watts <= options.MAX_LIMIT_WATTS for watts in options.read_limits_watts(text))
    with contextlib.suppress(InputError):
        bus_ids = options.read_bus_ids(text, None)
        assert options.read_bus_ids(",".join(bus_ids), None) == bus_ids
    with contextlib.suppress(InputError):
        assert set(options.read_disabled_gpus(text, 4)) < {0, 1, 2, 3}
    with contextlib.suppress(InputError):
        server = parse_server(text)
        assert parse_server(str(server)) == server


@fuzz(150)
@given(st.lists(st.tuples(st.sampled_from([4, 9, 17]), st.binary(max_size=48), st.binary(max_size=12))))
def test_the_firmwares_table(folder, records):
    table = folder / "sys/firmware/dmi/tables/DMI"
    table.parent.mkdir(parents=True, exist_ok=True)
    table.write_bytes(
        b"".join(bytes([kind, len(body) + 2]) + body + texts + b"\0\0" for kind, body, texts in records)
    )
    structures = smbios.read_structures(folder)

    names = [*smbios.slot_names(structures).values(), smbios.processor_name(structures)]
    names += [dimm.locator for dimm in smbios.dimms(structures) or []]
    assert all(name.isprintable() for name in filter(None, names))
