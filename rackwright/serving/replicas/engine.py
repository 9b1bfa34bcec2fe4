"""Asking an engine over its socket. vLLM and llama.cpp share these routes."""

import http.client
import json
import math
import socket
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from qual.errors import RackwrightError

_QUICK_SECONDS = 3
_PROMPT = "Count from 1 to 100."
_IN_FLIGHT = (
    *("vllm:num_requests_running", "vllm:num_requests_waiting"),
    *("llamacpp:requests_processing", "llamacpp:requests_deferred"),
)
# One of these moves while an engine works, also during a long prompt or a long answer.
_PROGRESS = (
    *("vllm:generation_tokens_total", "vllm:prompt_tokens_total", "vllm:kv_cache_usage_perc"),
    *("llamacpp:n_decode_total", "llamacpp:tokens_predicted_total", "llamacpp:prompt_tokens_total"),
)
_CONNECTING, _CONNECTED = "02", "03"  # in /proc/net/unix


class EngineError(RackwrightError):
    """Its text follows the replica's name."""


@dataclass(frozen=True)
class Activity:
    in_flight: int
    progress: tuple[float, ...]


def parse_activity(metrics: str) -> Activity:
    sums = dict.fromkeys(_IN_FLIGHT + _PROGRESS, 0.0)
    for line in metrics.splitlines():
        if (name := line.partition("{")[0].partition(" ")[0]) in sums:
            with suppress(ValueError):
                # A NaN differs from itself, and would pass for progress.
                if math.isfinite(total := sums[name] + float(line.rpartition(" ")[2])):
                    sums[name] = total
    return Activity(sum(int(sums[name]) for name in _IN_FLIGHT), tuple(sums[name] for name in _PROGRESS))


class Engine:
    def __init__(self, path: Path, model: str) -> None:
        self._path, self._model = path, model

    def is_healthy(self) -> bool:
        with suppress(EngineError):
            return self._ask("/health", None, _QUICK_SECONDS)[0] == HTTPStatus.OK
        return False

    def activity(self, seconds: float = _QUICK_SECONDS) -> Activity | None:
        with suppress(EngineError):
            status, text = self._ask("/metrics", None, seconds)
            return parse_activity(text) if status == HTTPStatus.OK else None
        return None

    def connections(self) -> int:
        """They include a request that the engine is still reading, and an answer that it is still sending."""
        rows = (line.split() for line in Path("/proc/net/unix").read_text(errors="replace").splitlines())
        return sum(row[7:] == [str(self._path)] and row[5] in (_CONNECTING, _CONNECTED) for row in rows)

    def complete(self, max_tokens: int, seconds: float) -> tuple[int, float]:
        """The tokens that it made by its own count, and the seconds from question to answer."""
        common = {"model": self._model, "max_tokens": max_tokens, "temperature": 0, "ignore_eos": True}
        began_at = time.monotonic()
        chat = common | {"messages": [{"role": "user", "content": _PROMPT}]}
        status, text = self._ask("/v1/chat/completions", chat, seconds)
        if status == HTTPStatus.BAD_REQUEST:  # a base model has no chat template
            began_at = time.monotonic()
            status, text = self._ask("/v1/completions", common | {"prompt": _PROMPT}, seconds)
        if status != HTTPStatus.OK:
            raise EngineError(f"refused a completion with status {status}: {text[:300]}")
        with suppress(ValueError, LookupError, TypeError):
            if (tokens := int(json.loads(text)["usage"]["completion_tokens"])) > 0:
                return tokens, time.monotonic() - began_at
        raise EngineError(f"answered a completion with no token: {text[:300]}")

    def _ask(self, route: str, body: dict[str, Any] | None, seconds: float) -> tuple[int, str]:
        try:
            with closing(http.client.HTTPConnection("engine")) as connection:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.settimeout(seconds)
                connection.sock.connect(str(self._path))
                headers = {"Content-Type": "application/json", "Connection": "close"}
                connection.request(
                    "POST" if body else "GET", route, json.dumps(body) if body else None, headers
                )
                with connection.getresponse() as response:
                    return response.status, response.read().decode(errors="replace")
        except TimeoutError:
            raise EngineError(f"did not answer {route} within {seconds:.0f} s") from None
        except (OSError, http.client.HTTPException) as error:
            raise EngineError(f"did not answer {route} ({error})") from None
