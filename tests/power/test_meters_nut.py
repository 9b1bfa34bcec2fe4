import asyncio
import socket
import tempfile
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from rackwright.power.meters.nut import NutClient
from rackwright.power.meters.watch import Watch
from rackwright.site.devices import Meter, NutDevice, Ups
from rackwright.site.model import Circuit, Group
from tests.power.nut_server import NutServer
from tests.power.rack import Rack
from tests.power.rig import PATIENCE_SECONDS
from tests.site.sites import one_circuit_site


@asynccontextmanager
async def answering(*answers):
    """A server that gives these in turn, over any connections. None hangs up."""
    left = list(answers)

    async def serve(reader, writer):
        with closing(writer):
            while await reader.readline() and (answer := left.pop(0)) is not None:
                writer.write(answer)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield NutDevice(name="ups", host="127.0.0.1", port=server.sockets[0].getsockname()[1])


async def until(condition):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.02)


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (b"ERR DATA-STALE\n", "its data is stale"),
        (b"ERR DRIVER-NOT-CONNECTED\n", "driver for it is not running"),
        (b"ERR UNKNOWN-UPS more to come\n", "no such device"),
        (b"ERR VAR-NOT-SUPPORTED\n", "no variable ups.model"),
        (b"ERR SOMETHING-NEW\n", "upsd answers SOMETHING-NEW"),
        (b'VAR ups ups.status "OL"\n', "not NUT's"),
        (b'VAR ups ups.model "open\n', "not NUT's"),
        (b"\xff\x1b[2J\n", "not NUT's"),
        pytest.param(b"x" * 10_000, "not NUT's", id="endless"),
        (b'VAR ups ups.model "half', "no answer within"),
        (None, "closed the connection"),
    ],
)
def test_a_failure_is_named_and_the_next_question_is_answered(answer, problem):
    async def scene():
        async with answering(answer, b'VAR UPS ups.model "a \\"b\\" \\\\ \\#c"\r\n') as device:
            with closing(NutClient(device, 1 if "within" in problem else PATIENCE_SECONDS)) as client:
                assert problem in (await client.read(["ups.model"]))["ups.model"].problem
                assert await client.read(["ups.model"]) == {"ups.model": 'a "b" \\ #c'}

    asyncio.run(scene())


def test_a_port_that_nobody_listens_on_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = NutClient(NutDevice(name="ups", host="127.0.0.1", port=unused.getsockname()[1]))
        assert "Connection refused. Check" in asyncio.run(client.read(["x"]))["x"].problem


@pytest.fixture
def nut():
    values = {"ups.status": "OL", "battery.charge": "100", "input.current": "1.30"}
    # Not tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, closing(NutServer(Path(folder), values)) as server:
        server.start()
        yield server


@pytest.mark.slow
def test_a_real_nut_server_starts_and_ends_an_emergency_beside_a_meter_that_hangs(nut):
    async def scene(mute_port):
        real = {"name": "ups", "host": "127.0.0.1", "port": nut.port}
        meters = {
            "L1": Meter(**real, variable="input.current"),
            "lacks": Meter(**real, variable="input.realpower"),
            "unknown": Meter(**real | {"name": "other"}, variable="input.current"),
            "hangs": Meter(**real | {"port": mute_port}, variable="input.current"),
        }
        site = one_circuit_site("node0")
        rack, changes = Rack(site), []
        watch = Watch(rack.controller, lambda: changes.append(rack.run()), lambda: None, period_seconds=0.05)
        running = asyncio.create_task(watch.run())
        await asyncio.sleep(0)
        circuits = {name: Circuit(volts=230, amps=32, meter=each) for name, each in meters.items()}
        groups = {"rack1": Group(ups=Ups(**real, stable_seconds=0))}
        rack.load(site.model_copy(update={"circuits": circuits, "groups": groups}))

        def shows(words):
            return lambda: words in " ".join(watch.status()["warnings"])

        await until(lambda: watch.status()["ups"].get("rack1", {}).get("charge_percent") == 100)
        assert watch.status()["circuits"]["L1"]["measured_watts"] == 299
        await until(shows("no variable input.realpower"))
        await until(shows("no such device"))
        nut.show({"ups.status": "OB DISCHRG"})
        await until(lambda: rack.limits(["node0"]) == {150})
        nut.show({"ups.status": "OL CHRG"})
        await until(lambda: rack.limits(["node0"]) == {450})
        nut.driver.kill()
        await until(shows("driver for it is not running"))
        await until(shows("no answer within"))
        assert (watch.status()["circuits"]["L1"]["measured_watts"], len(changes)) == (None, 2)
        assert running.cancel()

    with socket.create_server(("127.0.0.1", 0)) as mute:
        asyncio.run(scene(mute.getsockname()[1]))
