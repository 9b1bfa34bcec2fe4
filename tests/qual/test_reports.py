"""The pages, the terminal, and the command's handling of what users give it."""

import json
import re
import sys

import pytest

from qual import cli
from qual.fleet import write_fleet_page
from qual.options import read_profile
from qual.profile import builtin_profiles
from qual.reports.files import write_report
from qual.reports.node_page import node_page
from qual.reports.templating import _with_code
from qual.verdicts import judge
from tests.qual.records import gpu, node


@pytest.fixture
def qual(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["qual", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_node_page_is_self_contained_and_leads_with_verdict_and_action():
    report = judge(node(gpu(), gpu(100), gpu()))
    page = node_page(report)

    assert page.index("<strong>fail</strong>") < page.index(report.findings[0].action) < page.index("<svg")
    assert "These GPUs are (simulated)" in page
    assert page.count("<polyline") == 6  # no clocks were read, so they get no plot
    assert not re.search(r"<script|https?:|src=|url\(", page)


def test_names_stay_text(tmp_path, qual):
    write_report(judge(node(name="<b>[red]x\x1b[2J")), tmp_path / "a b#")
    write_fleet_page(tmp_path)

    for page in (tmp_path / "a b#/report.html", tmp_path / "index.html"):
        assert "&lt;b&gt;[red]x" in page.read_text()
    assert 'href="./a%20b%23/report.html"' in (tmp_path / "index.html").read_text()
    assert "<b>[red]x?[2J (simulated): pass" in qual("judge", tmp_path / "a b#")[1]


def test_a_stored_run_is_judged_from_its_measurements(tmp_path, qual):
    report = judge(node())
    report.measurements.gpus[3].loads["burn"].values_different = 1
    write_report(report, tmp_path)

    code, stdout, _ = qual("judge", tmp_path / "report.json", "--json")
    assert code == 1
    assert [each["verdict"] for each in json.loads(stdout)["gpus"]] == ["pass", "pass", "pass", "fail"]


def test_the_fleet_page_changes_only_with_its_reports(tmp_path):
    write_report(judge(node()), tmp_path / "node01")
    assert [write_fleet_page(tmp_path), write_fleet_page(tmp_path)] == [True, False]

    write_report(judge(node(gpu(100), name="node02")), tmp_path / "node02")
    assert write_fleet_page(tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert page.index("node02") < page.index("node01")


def test_a_damaged_report_is_named_and_hides_no_other(tmp_path, qual):
    for name in ("node01", "node02"):
        write_report(judge(node(name=name)), tmp_path / name)
    (tmp_path / "node02/report.json").write_text('{"format": 1, "no')

    code, stdout, _ = qual("fleet", tmp_path, "--json")
    assert (code, json.loads(stdout)["nodes"]) == (3, {"node01": "pass"})
    assert "Invalid JSON" in json.loads(stdout)["unreadable"]["node02"]
    assert "1 unreadable" in (tmp_path / "index.html").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_file_reads_however_it_was_saved(tmp_path, encoding):
    profile = builtin_profiles()["rtx4090x4"]
    text = json.dumps(profile.model_dump(), indent="\t").replace("\n", "\r\n")
    (tmp_path / "profile.json").write_bytes(text.encode(encoding))
    assert read_profile(str(tmp_path / "profile.json")) == read_profile("RTX4090x4") == profile


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--profile", "rtx4090x5"], "built-in name: rtx4090x4"),
        (["--profile", "misspelt.yml"], "gpu_cuont: is not a known key"),
        (["--profile", "broken.yml"], "broken.yml:1: not valid YAML: expected"),
        (["--profile", "twice.json"], "twice.json: 'gpu_count' is given twice"),
        (["--profile", "latin.yml"], "latin.yml: not UTF-8 text"),
        (["--profile", "twice.yml"], "twice.yml:2: not valid YAML: 'gpu_count' is given twice"),
        (["--profile", "/dev/zero"], "larger than 64 KiB"),
        (["--expect-limits", "450;450"], "such as 450,450"),
        (["--expect-limits", "450,nan"], "such as 450,450"),
        (["--observe", "--power-limit", "300"], "Leave one of them out"),
        (["--gemm-size", "100"], "multiple of 64"),
        (["--burn-seconds", "nan"], "Invalid value"),
        (["--out", "broken.yml"], "cannot be written"),
    ],
)
def test_bad_input_exits_with_2_and_says_why(tmp_path, monkeypatch, qual, arguments, message):
    monkeypatch.chdir(tmp_path)
    fields = builtin_profiles()["rtx4090x4"].model_dump_json()
    (tmp_path / "misspelt.yml").write_text(fields.replace("gpu_count", "gpu_cuont"))
    (tmp_path / "broken.yml").write_text("gpu: [rtx4090")
    (tmp_path / "twice.yml").write_text("gpu_count: 4\ngpu_count: 8\n")
    (tmp_path / "twice.json").write_text(fields.replace("{", '{"gpu_count": 8,', 1))
    (tmp_path / "latin.yml").write_bytes(b"# caf\xe9")

    code, stdout, stderr = qual("run", "--out", "out", *arguments)
    assert (code, stdout) == (2, "")
    assert message in stderr
    assert "byte string" not in stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", [[], ["run"], ["judge"], ["fleet"]])
def test_help_has_an_example(qual, command):
    assert "Example: qual" in qual(*command, "--help")[1]


def test_what_to_type_is_shown_as_code_and_stays_text():
    assert _with_code("Run `a <b>` & `") == "Run <code>a &lt;b&gt;</code> &amp; `"
