"""The server's parts in this process."""

import asyncio
import socket
import tempfile
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import pytest
from aiohttp import WSMsgType

from rackwright.power.controller import agents, authority, commands, server
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.gate import Allowance
from rackwright.power.controller.read_back import why_pending
from rackwright.power.meters.watch import Watch
from tests.power.rack import Rack
from tests.site.sites import one_circuit_site


@pytest.mark.parametrize(("part", "method"), [(Controller, "step"), (Watch, "run")])
def test_an_unexpected_error_ends_the_server(part, method, monkeypatch):
    broken = AsyncMock if part is Watch else Mock
    monkeypatch.setattr(part, method, broken(side_effect=ZeroDivisionError))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        authority.initialize(folder, -1)
        with pytest.raises(ZeroDivisionError):
            asyncio.run(asyncio.wait_for(server.serve(folder, folder, folder, "127.0.0.1", 0), 60))


def test_it_feeds_the_watchdog_and_clears_an_old_request_to_power_off(monkeypatch):
    async def first_words(folder, systemd):
        serving = asyncio.create_task(server.serve(folder, folder, folder, "127.0.0.1", 0))
        words = [await asyncio.get_running_loop().sock_recv(systemd, 100) for _ in range(2)]
        serving.cancel()
        return words

    with tempfile.TemporaryDirectory() as name, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        folder = Path(name)
        authority.initialize(folder, -1)
        (folder / "power-off").touch()
        systemd.bind(f"{name}/notify")
        systemd.setblocking(False)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{name}/notify")
        assert asyncio.run(asyncio.wait_for(first_words(folder, systemd), 60)) == [b"READY=1", b"WATCHDOG=1"]
        assert not (folder / "power-off").exists()


@pytest.mark.parametrize(("unsent_bytes", "is_cut"), [(0, False), (1 << 20, True)])
def test_an_agent_that_does_not_read_loses_its_line(unsent_bytes, is_cut):
    transport = Mock(is_closing=lambda: False, get_write_buffer_size=lambda: unsent_bytes)
    line = agents._Line(AsyncMock(), transport, Allowance(), 0, 0)
    asyncio.run(line.send(WSMsgType.TEXT, b"{}"))
    assert (transport.abort.called, line.socket.send_frame.called) == (is_cut, not is_cut)


def test_names_outside_the_inventory_take_bounded_room():
    rack = Rack()
    lines = agents.Agents(rack.controller, lambda: None)
    for number in range(500):
        assert not lines.take(f"stranger{number}", '{"share": null, "cards": null}')
    assert not any(rack.controller.heard(f"stranger{number}") for number in range(500))
    assert len(list(lines.warnings())) == len(rack.events) == 100


def test_a_cut_is_not_read_back_until_a_step_has_taken_in_the_report():
    rack = Rack(one_circuit_site("a"))
    controller = rack.controller
    commands.set_budget(controller, "rack1", 1500)
    controller.hear("a", rack.nodes["a"].round(controller.step()["a"]))
    assert controller.pending()
    assert why_pending(controller, "a")
    controller.step()
    assert not controller.pending()
    assert why_pending(controller, "a") is None
