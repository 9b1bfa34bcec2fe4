"""Reading variables from a NUT server. It only asks, so it needs no login (NUT's docs/net-protocol.txt)."""

import asyncio
import os
import re
from collections.abc import Collection
from dataclasses import dataclass

from rackwright.site.devices import NutDevice

TIMEOUT_SECONDS = 3.0
_MAX_LINE_BYTES = 2048  # upsd's own lines end at 512
_VALUE = re.compile(r'VAR (\S+) (\S+) "((?:[^"\\]|\\.)*)"')
_ERRORS = {
    "DATA-STALE": "its data is stale. Check the cable or network between NUT's driver and the device",
    "DRIVER-NOT-CONNECTED": "NUT's driver for it is not running. Start it, and check ups.conf",
    "UNKNOWN-UPS": "upsd knows no such device. Correct `name`: `upsc -l` lists them",
    "VAR-NOT-SUPPORTED": "it has no variable {variable}. `upsc` lists those that it has",
    "ACCESS-DENIED": "upsd denies access. Allow the control host in its configuration",
}


@dataclass(frozen=True)
class Missing:
    """In place of a value that could not be had."""

    problem: str  # cause and cure, with no full stop


class NotNutError(Exception):
    pass


def parse_answer(line: bytes, name: str, variable: str) -> str | Missing:
    text = line.decode(errors="replace").rstrip("\r\n")
    if error := re.fullmatch(r"ERR ([A-Z-]{1,40})( .*)?", text):
        return Missing(_ERRORS.get(error[1], f"upsd answers {error[1]}").format(variable=variable))
    value = _VALUE.fullmatch(text)
    # upsd takes names in any case.
    if value is None or (value[1].lower(), value[2].lower()) != (name.lower(), variable.lower()):
        raise NotNutError
    return re.sub(r"\\(.)", r"\1", value[3])


class NutClient:
    """For one device. It connects on first use, and again after a failure."""

    def __init__(self, device: NutDevice, timeout_seconds: float = TIMEOUT_SECONDS) -> None:
        self._device, self._timeout_seconds = device, timeout_seconds
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def read(self, variables: Collection[str]) -> dict[str, str | Missing]:
        try:
            async with asyncio.timeout(self._timeout_seconds):
                return {variable: await self._get(variable) for variable in variables}
        except TimeoutError:
            problem = f"no answer within {self._timeout_seconds:g} s. Check the network, and that upsd runs"
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            cause = cause or "no connection"
            problem = f"{cause}. Check `host` and `port`, and LISTEN in upsd.conf"
        except asyncio.IncompleteReadError:
            problem = "upsd closed the connection. See its log"
        except (NotNutError, asyncio.LimitOverrunError):
            problem = "the answer is not NUT's. Check `host` and `port`"
        self.close()  # a late answer would be taken for that of the next question
        return dict.fromkeys(variables, Missing(problem))

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None

    async def _get(self, variable: str) -> str | Missing:
        device = self._device
        if self._streams is None:
            self._streams = await asyncio.open_connection(device.host, device.port, limit=_MAX_LINE_BYTES)
        reader, writer = self._streams
        writer.write(f"GET VAR {device.name} {variable}\n".encode())
        return parse_answer(await reader.readuntil(b"\n"), device.name, variable)
