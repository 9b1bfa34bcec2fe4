"""The nodes' IP addresses, looked up apart from nginx, which would not start if a name failed."""

import json
import socket
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from rackwright.files import read_if_present, write_atomically

_FILE_NAME = "addresses.json"


def current_addresses(hosts: Collection[str], state_dir: Path, patience_seconds: float) -> dict[str, str]:
    """A host that does not resolve now keeps its last address, across a reboot too."""
    try:
        last = dict(json.loads(read_if_present(state_dir / _FILE_NAME))["addresses"])
    except (ValueError, KeyError, TypeError):
        last = {}
    addresses = choose(hosts, look_up(hosts, patience_seconds), last)
    if addresses != last:
        write_atomically(state_dir / _FILE_NAME, json.dumps({"format": 1, "addresses": addresses}))
    return addresses


def choose(hosts: Collection[str], found: Mapping[str, list[str]], last: Mapping[str, str]) -> dict[str, str]:
    """A host with several addresses keeps the one it had, since its conversations are hashed to that."""
    chosen = {}
    for host in hosts:
        options = found.get(host) or ([last[host]] if host in last else [])
        if options:
            # Fronts listen on IPv4 by default.
            chosen[host] = min(options, key=lambda each: (":" in each, each != last.get(host), each))
    return chosen


def look_up(hosts: Collection[str], patience_seconds: float) -> dict[str, list[str]]:
    """All at once, in threads that can be left behind: a dead name server blocks each for many seconds."""
    found: dict[str, list[str]] = {}

    def look_up_one(host: str) -> None:
        with suppress(OSError, ValueError):
            answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            found[host] = [str(answer[4][0]) for answer in answers if "%" not in str(answer[4][0])]

    threads = [threading.Thread(target=look_up_one, args=[host], daemon=True) for host in hosts]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + patience_seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return found.copy()
