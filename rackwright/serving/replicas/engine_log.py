"""The lines of an engine's log that say why it failed."""

import re
from collections import deque
from collections.abc import Mapping

from qual.words import printable

_FIRST_CAUSES, _LAST_CAUSES, _LAST_LINES = 4, 2, 6
_LINE_CHARACTERS = 500
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# vLLM puts the process, the level, the time and the source's place before each line of a traceback.
_PREFIX = re.compile(r"^(\(\w[^)]*\) )?([A-Z]+ \d\d-\d\d [\d:]+ \[[^\]]*\] ?)?")
_CAUSE = re.compile(
    r"^[\w.]*(Error|Exception)\b:?"  # the last line of a traceback
    r"|^(?!\s)(.*\s)?((?i:error)( loading|:| while)|failed to|out of memory"
    r"|GGML_ASSERT|CUDA error|no usable GPU)"
)
_HARMLESS = re.compile(r"^(\(\w[^)]*\) )?(WARNING|INFO|DEBUG) ")
_SECRET_NAME = re.compile("KEY|TOKEN$|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_SHORTEST_SECRET = 6


class EngineLog:
    """An engine of several processes logs the cause first, and then a long traceback for each parent."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._secrets = [
            value
            for name, value in environment.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        ]
        self._count = 0
        self._first_causes: dict[str, int] = {}
        self._last_causes: deque[tuple[int, str]] = deque(maxlen=_LAST_CAUSES)
        self._last_lines: deque[tuple[int, str]] = deque(maxlen=_LAST_LINES)

    @property
    def last_line(self) -> str:
        return self._last_lines[-1][1] if self._last_lines else ""

    def without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "********")
        return text

    def add(self, line: str) -> str:
        """Returns the line without secrets, for the journal."""
        line = self.without_secrets(_COLOUR.sub("", line.rstrip()))
        text = _PREFIX.sub("", line)[:_LINE_CHARACTERS]
        if text := printable(text).rstrip():
            self._count += 1
            self._last_lines.append((self._count, text))
            if _CAUSE.search(text) and not _HARMLESS.match(line) and text not in self._first_causes:
                if len(self._first_causes) < _FIRST_CAUSES:
                    self._first_causes[text] = self._count
                else:
                    self._last_causes.append((self._count, text))
        return line

    def forget_causes(self) -> None:
        """What it got over while loading does not explain a later failure."""
        self._first_causes = {}
        self._last_causes.clear()

    def excerpt(self) -> list[str]:
        kept = {number: text for text, number in list(self._first_causes.items())}
        kept |= dict([*self._last_causes, *self._last_lines])
        lines = []
        for number in sorted(kept):
            lines += [kept[number]] if number - 1 in kept or number == 1 else ["...", kept[number]]
        return lines
