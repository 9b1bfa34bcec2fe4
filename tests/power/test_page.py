"""The live page, served over a rack in memory."""

import http.client
import threading
from contextlib import closing

import pytest

from qual.errors import InputError
from rackwright.power.controller import commands
from rackwright.power.display.feed import Feed
from rackwright.power.display.page_server import ADDRESS, PageServer
from rackwright.power.messages import Emergency
from tests.power.rack import Rack
from tests.power.viewing import RackConnection
from tests.site.sites import one_circuit_site

MARKUP = '"><img src=x onerror=alert(1)>&amp;'


@pytest.fixture
def connection(tmp_path):
    connection = RackConnection(Rack(one_circuit_site(*"abcd")), tmp_path)
    with closing(connection.log):
        yield connection


@pytest.fixture
def server(connection):
    with PageServer(Feed(connection), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_it_answers_only_get_and_only_under_its_own_names(server, connection):
    def ask(method, path, host):
        with closing(http.client.HTTPConnection(ADDRESS, server.server_port)) as client:
            client.request(method, path, headers={"Host": host})
            response = client.getresponse()
            return response.status, response.read().decode()

    connection.away = True
    assert "No data yet" in ask("GET", "/live", "localhost:9000")[1]
    connection.away = False
    assert "within limits" in ask("GET", "/live?node=gone&gpu=0", ADDRESS)[1]
    for host in ("site.invalid", "localhost.site.invalid", "[", ""):
        assert ask("GET", "/live", host)[0] == 403
    assert ask("POST", "/live", ADDRESS)[0] == 501
    assert ask("GET", "/v1/status", ADDRESS)[0] == 404
    with pytest.raises(InputError, match="Pick another with --port"):
        PageServer(Feed(connection), server.server_port)


@pytest.mark.slow
def test_on_a_phone_it_follows_the_rack_explains_a_gpu_and_says_when_it_is_stale(browser, server, connection):
    rack = connection.rack
    for card in rack.nodes["a"].cards:
        card.name = f"{MARKUP} (simulated)"
    rack.nodes["a"].start_agent()
    rack.want("a", 500)
    commands.set_maintenance(rack.controller, "d", MARKUP)
    rack.run(6)
    page, logged = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on("console", lambda message: logged.append(message.text))
    page.on("pageerror", logged.append)
    page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
    page.goto(server.url)

    gpu = page.locator("article .gpu.borrows").nth(1)
    assert "450 of 450 W" in gpu.inner_text()
    track, draw = (gpu.locator(part).bounding_box() for part in (".bar", ".draw"))
    assert (draw["x"], draw["width"]) == pytest.approx((track["x"], track["width"] * 450 / 600), abs=1)
    gpu.click()
    assert "It is at 450 W, because" in page.inner_text("aside")
    assert page.title() == "Power: within limits (simulated)"
    assert all(MARKUP in page.inner_text(part) for part in ("aside", ".findings"))
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    with connection.lock:
        commands.set_emergency(rack.controller, "rack1", Emergency(budget_watts=1000, cause="operator"))
        rack.run(2)
    assert page.inner_text(".urgent").startswith("POWER OFF d, c")
    assert page.evaluate("document.activeElement.dataset.why") == "node=a&gpu=1"
    connection.away = True
    page.wait_for_selector("main .stale:has-text('STALE: these figures')")
    assert logged == []

    page.route("**/live*", lambda route: route.abort())
    page.clock.set_fixed_time("2100-01-01")
    page.wait_for_selector("#lost:has-text('STALE: no update')")
    page.close()
