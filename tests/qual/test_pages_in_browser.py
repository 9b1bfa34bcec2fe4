"""Both pages in Chromium, from files, as their readers open them."""

import re

import pytest

from qual.fleet import write_fleet_page
from qual.measurements import Problem, Sample, SweepPoint
from qual.measurements.all_reduce import AllReduce, AllReduceMessages, AllReduceResult
from qual.measurements.health import AerCount, AerCounters, CardCounters, EccErrors, KernelEvent, KernelLog
from qual.measurements.host import (
    Board,
    Cpu,
    Dimm,
    Disk,
    DiskTest,
    Host,
    NetworkTest,
    Port,
    Smart,
    Stream,
    Transfer,
)
from qual.reports.files import write_report
from qual.verdicts import judge, memory
from qual.verdicts.metrics import METRICS
from tests.qual.fleets import run, store

pytestmark = pytest.mark.slow

MARKUP = "</title><img src=x onerror=alert(1)>&amp;"
PAGES = ["node01/report.html", "index.html"]
PHONE, PAPER = 360, 703  # CSS pixels; A4 less its margins


def eventful_run():
    """Eight cards, something in every section, and markup wherever text comes from outside."""
    seen = run(speeds=(1, 0.84, 1, 1, 0.89, 1, 1, 1), day=1)
    seen.node, seen.versions = MARKUP + "x" * 60, {MARKUP: MARKUP}
    for card in seen.gpus:
        card.slot, card.vbios_version, card.limit_before_watts = f"PCIE{card.index}", MARKUP, 480
        card.samples += [Sample(step="steps", seconds=at, power_watts=30 + at % 2 * 400) for at in range(9)]
        card.sweep = [
            SweepPoint(load=load, asked_watts=watts, limit_watts=watts, rate=rate, power_watts=watts - 2)
            for watts, tflops in ((250, 126), (450, 160), (480, 161.6))
            for load, rate in (("compute", tflops), ("memory", 920))
        ]
        card.counters_before = card.counters_after = CardCounters(
            pcie_replays=0, ecc_enabled=True, ecc_lifetime=EccErrors(corrected=0, uncorrected=0)
        )
        card.aer_before, card.aer_after = (
            [AerCounters(bus_id=card.bus_id, counts={"correctable": AerCount(total=total)})]
            for total in (2, 2 if card.index else 75)
        )
    seen.kernel_log = KernelLog(
        source="/dev/kmsg",
        during=[KernelEvent(kind="xid", bus_id="0000:02:00.0", code=62, text=MARKUP)],
        before=[KernelEvent(kind="xid", bus_id="0000:03:00.0", code=31, text="y" * 300)],
    )
    seen.host = Host(
        board=Board(vendor=MARKUP),
        cpu=Cpu(model="EPYC 7542", cores=32, threads=64),
        dimms=[Dimm(size_mib=65536, part_number=MARKUP), Dimm()],
        disks=[Disk(name="nvme0n1", kind="nvme", size_bytes=2 * 10**12, model=MARKUP)],
        ports=[Port(name="eno1", up=True, speed_mbps=10000)],
    )
    moved = Transfer(moved_bytes=1 << 32, mb_per_second=4589, iops=568000)
    seen.disk = DiskTest(
        folder=MARKUP, write=moved, verified_bytes=1 << 32, sequential_read=moved, random_read=moved
    )
    seen.smart = [
        Smart(disk="nvme0n1", passed=True, media_errors=7),
        Smart(disk="sda", problem=Problem(kind="unavailable", cause=MARKUP, cure="Run as root.")),
    ]
    seen.network = NetworkTest(server="control.invalid", link_mbps=10000, sent=Stream(gbps=9.41))
    sums = AllReduceMessages(size_bytes=1024, count=1, words_checked=1024, words_wrong_by_rank=[0] * 8)
    result = AllReduceResult(nccl_version="2.27.7", messages=[sums], bus_gb_per_second=12.5)
    seen.all_reduce = AllReduce(gpus=list(range(8)), result=result)
    return seen


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    fleet = tmp_path_factory.mktemp("fleet")
    for seen in (run(), run("node02"), run("node02", (1, 1, 0.95, 1), day=1), run("a b#"), run("damaged")):
        report = store(fleet, seen)
        write_report(report, fleet / seen.node)
    (fleet / "damaged/report.json").write_text(f'{{"verdict": "{MARKUP}"')
    write_report(judge(eventful_run()), fleet / "node01")
    write_fleet_page(fleet)
    return fleet


@pytest.fixture(scope="module")
def tab(browser):
    page = browser.new_page()
    page.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
    return page


@pytest.fixture
def opened(tab, folder):
    """Opens a page, and holds every test to this: nothing else is asked for, and nothing is logged."""
    events = []
    listeners = {
        "request": lambda request: request.is_navigation_request() or events.append(request.url),
        "console": lambda message: events.append(message.text),
        "pageerror": lambda error: events.append(error),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(name, width=1200, media="screen"):
        tab.set_viewport_size({"width": width, "height": 700})
        tab.emulate_media(media=media)
        tab.goto((folder / name).as_uri())
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert events == []


def overflowing(page, selector):
    return page.eval_on_selector_all(
        selector,
        "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 80))",
    )


@pytest.mark.parametrize("name", PAGES)
def test_on_a_phone_the_verdict_comes_first_and_text_stays_text(opened, name):
    page = opened(name, PHONE)

    verdict = page.locator("h1 strong")
    assert verdict.inner_text() == "FAIL"
    assert verdict.bounding_box()["y"] < min(400, page.locator("h2").first.bounding_box()["y"])
    assert "(simulated)" in page.title()
    assert overflowing(page, "html") == []
    assert page.locator("img, script").count() == 0
    assert MARKUP in page.inner_text("body")


@pytest.mark.parametrize("name", PAGES)
def test_on_paper_nothing_is_cut_off(opened, name):
    page = opened(name, PAPER, "print")
    assert overflowing(page, "html, .scroll") == []
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 9


def test_the_node_page_has_the_evidence_and_the_thresholds(opened):
    page = opened("node01/report.html")

    first = page.locator(".finding").first.inner_text()
    for part in (
        "GPU 1 (slot PCIE1, 0000:01:00.0)",
        "GPU-node01-1",
        "16% under its node's median",
        "return it",
    ):
        assert part in first
    text = " ".join(page.inner_text("body").split())
    for part in (
        "1.0% 450 W against 480 W",
        "95.3% 23,400 of 24,564 MiB",
        "correctable 2 → 75",
        "Sequential read: 4,589 MB/s",
        "7 media errors",
        "Sent: 9.41 Gb/s",
        "NCCL 2.27.7",
        f"fails under {METRICS['gemm'].fail_below:.0%}",
        f"needs {memory.MIN_COVERAGE:.0%} coverage",
        "Driver 590.48.01",
    ):
        assert part in text
    assert re.search("During the run GPU 2 .* Xid 62 .* Before the run GPU 3 .* Xid 31", text)
    sign = page.eval_on_selector("td.fail", "cell => getComputedStyle(cell, '::before').content")
    assert "✕" in sign


def test_each_card_has_a_line_and_a_symbol_of_its_own_inside_each_plot(opened):
    plots = opened("node01/report.html").eval_on_selector_all(
        "figure svg",
        """all => all.map(svg => ({
            lines: [...svg.querySelectorAll('.trace')].filter(line => {
                const box = line.getBBox(), frame = svg.viewBox.baseVal;
                return getComputedStyle(line).stroke != 'none' && box.width > frame.width / 2
                    && box.y >= 0 && box.x + box.width <= frame.width && box.y + box.height <= frame.height;
            }).length,
            symbols: new Set([...svg.querySelectorAll('.mark')]
                .map(mark => mark.getAttribute('d').replace(/^[^m]*/, ''))).size,
        }))""",
    )
    assert plots == [{"lines": 8, "symbols": 8}] * 7  # no clocks were read, so they get no plot


def test_the_fleet_page_plots_every_card_and_leads_to_each_node(opened):
    page = opened("index.html")

    burn = page.locator("figure", has_text="GEMM rate in the burn")
    assert (burn.locator(".dot path").count(), burn.locator(".outlier").count()) == (14, 2)
    slowest, usual = (burn.locator(part).first.bounding_box()["x"] for part in (".outlier.fail", ".dot path"))
    assert slowest < usual
    assert "-16.0%" in page.inner_text(".outliers")
    assert "went from 160.0 to 152.0 TFLOPS (-5%)" in page.inner_text(".changes")
    assert "152.0 to 160.0\t920.0\t450\t73\t590.48.01" in page.inner_text(".nodes")
    page.click(".nodes >> text=a b#")
    assert page.inner_text("h1") == "a b#: PASS"
