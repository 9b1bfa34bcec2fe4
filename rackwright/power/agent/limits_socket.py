"""The socket on which a test asks for other limits than the share, so that it never fights the agent.

Each client has a thread of its own, which alone waits for it.
"""

import json
import logging
import math
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from rackwright.power.agent.ceilings import Ceilings
from rackwright.power.messages import MAX_CARD_WATTS, MAX_CARDS, Message, Report, first_complaint

log = logging.getLogger(__name__)

MAX_CLIENTS = MAX_CARDS
MAX_REQUEST_BYTES = 16 * 1024
_EXAMPLE = 'Send one line such as {"format": 1, "ceilings_watts": {"0000:01:00.0": 300}}.'
_PAUSE_AFTER_ERROR_SECONDS = 0.5

_BusId = Annotated[str, Field(pattern=r"^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$")]
_Ceiling = Annotated[float, Field(gt=0, le=MAX_CARD_WATTS, allow_inf_nan=False)]


class Request(Message):
    format: Literal[1]
    ceilings_watts: dict[_BusId, _Ceiling] = Field(max_length=MAX_CARDS)
    full_power: bool = False  # the controller grants it when it fits, so the client asks again


class _RefusedError(Exception):
    """Its text gives the cause and the cure. It ends the connection."""


def serve(path: Path, ceilings: Ceilings) -> None:
    """Answer clients from now on. Holding the shares matters more, so a failure is only logged."""
    try:
        listener = _listen(path)
    except OSError as error:
        log.warning("%s: %s. No power sweep can run. Correct --limits-socket.", path, error.strerror or error)
        return
    threading.Thread(target=_accept_for_ever, args=(listener, ceilings), daemon=True).start()


def _listen(path: Path) -> socket.socket:
    if path.is_socket() and not _is_answered(path):
        path.unlink()  # left by the agent before this one
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(path))
        path.chmod(0o600)  # nobody can connect before `listen`
        listener.listen(MAX_CLIENTS)
    except OSError:
        listener.close()
        raise
    return listener


def _is_answered(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            return False
    return True


def _accept_for_ever(listener: socket.socket, ceilings: Ceilings) -> None:
    clients: list[threading.Thread] = []
    while True:
        try:
            connection = listener.accept()[0]
        except OSError:
            time.sleep(_PAUSE_AFTER_ERROR_SECONDS)
            continue
        clients = [each for each in clients if each.is_alive()]
        if len(clients) < MAX_CLIENTS:
            clients.append(threading.Thread(target=_attend, args=(connection, ceilings), daemon=True))
            clients[-1].start()
        else:
            with connection:
                _refuse(connection, f"The agent has {MAX_CLIENTS} clients already. End one of them.")


def _attend(connection: socket.socket, ceilings: Ceilings) -> None:
    with connection, connection.makefile("rb") as lines, suppress(OSError):
        try:
            while line := lines.readline(MAX_REQUEST_BYTES + 1):
                asked_watts, full_power = _read_request(line)
                report = ceilings.replace(connection, asked_watts, full_power=full_power).result()
                connection.sendall(_encode(_answer(report, asked_watts)))
        except _RefusedError as refusal:
            _refuse(connection, str(refusal))
        finally:
            ceilings.drop(connection)


def _read_request(line: bytes) -> tuple[dict[str, int], bool]:
    if len(line) > MAX_REQUEST_BYTES:
        raise _RefusedError(f"The request is longer than {MAX_REQUEST_BYTES >> 10} KiB. {_EXAMPLE}")
    try:
        request = Request.model_validate_json(line)
    except ValidationError as error:
        raise _RefusedError(f"The request is malformed ({first_complaint(error)}). {_EXAMPLE}") from None
    # Whole watts, like the shares: a card may round a fraction, and then never read back what was set.
    asked_watts = {bus_id: max(1, math.floor(watts)) for bus_id, watts in request.ceilings_watts.items()}
    return asked_watts, request.full_power


def _answer(report: Report, asked_watts: Mapping[str, int]) -> dict[str, Any]:
    if report.cards is None:
        raise _RefusedError(f"The agent cannot reach the driver: {report.problem}")
    # A card that is lost reads as null, so that the test of the others goes on.
    limits_watts = dict.fromkeys(asked_watts) | {card.bus_id: card.limit_watts for card in report.cards}
    shares_watts = {card.bus_id: card.share_watts for card in report.cards if card.share_watts}
    granted_watts = {card.bus_id: card.granted_watts for card in report.cards if card.granted_watts}
    return {"limits_watts": limits_watts, "shares_watts": shares_watts, "granted_watts": granted_watts}


def _refuse(connection: socket.socket, cause_and_cure: str) -> None:
    with suppress(OSError):
        connection.send(_encode({"refused": cause_and_cure}), socket.MSG_DONTWAIT)


def _encode(answer: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": 1, **answer}).encode() + b"\n"
