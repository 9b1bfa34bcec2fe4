"""What one chunk of a streamed chat completion says about its request."""

from typing import Any

from qual.words import printable
from rackwright.bench.measurements import Request

_TEXT_FIELDS = ("content", "reasoning_content", "reasoning", "refusal")
_MOST_REASON_CHARACTERS = 40
_MOST_TOKENS = 1_000_000_000


def take_chunk(request: Request, chunk: dict[str, Any], seconds: float) -> None:
    """Raises AttributeError or TypeError for a chunk of another shape."""
    for choice in chunk.get("choices") or ():
        if characters := _output_characters(choice.get("delta") or {}):
            take_output(request, characters, seconds)
        if reason := choice.get("finish_reason"):
            request.finish_reason = printable(str(reason)[:_MOST_REASON_CHARACTERS])  # it is stored
            # The last tokens may have had no text, as end-of-text tokens under ignore_eos have none.
            if request.chunks:
                request.last_token_seconds = seconds
    if usage := chunk.get("usage"):
        details = usage.get("prompt_tokens_details") or {}
        # Some proxies fill in zeros for what they do not know.
        request.input_tokens = _count(usage.get("prompt_tokens")) or request.input_tokens
        request.output_tokens = _count(usage.get("completion_tokens")) or request.output_tokens
        if (cached := _count(details.get("cached_tokens"))) is not None:
            request.cached_tokens = cached
    if timings := chunk.get("timings"):
        _take_llama_cpp_timings(request, timings)


def take_output(request: Request, characters: int, seconds: float) -> None:
    if request.first_token_seconds is None:
        request.first_token_seconds = seconds
    request.last_token_seconds = seconds
    request.chunks += 1
    request.characters += characters


def _output_characters(delta: dict[str, Any]) -> int:
    """Reasoning and tool calls are output too. A role, or a call's id alone, is not."""
    for name in _TEXT_FIELDS:
        if text := delta.get(name):
            return len(text)
    functions = [call.get("function") or {} for call in delta.get("tool_calls") or ()]
    return sum(len(function.get(part) or "") for function in functions for part in ("name", "arguments"))


def _take_llama_cpp_timings(request: Request, timings: dict[str, Any]) -> None:
    request.output_tokens = request.output_tokens or _count(timings.get("predicted_n")) or None
    cached, computed = _count(timings.get("cache_n")), _count(timings.get("prompt_n"))
    if request.cached_tokens is None:
        request.cached_tokens = cached
    if request.input_tokens is None and cached is not None and computed is not None:
        request.input_tokens = cached + computed


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value <= _MOST_TOKENS else None
