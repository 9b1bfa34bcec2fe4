"""A warning that is logged when it begins or changes, and not each time it is met."""

import logging


class Trouble:
    def __init__(self, log: logging.Logger, all_clear: str | None = None) -> None:
        self._log, self._all_clear = log, all_clear
        self._warning: str | None = None

    def warn(self, warning: str) -> None:
        if warning != self._warning:
            self._warning = warning
            self._log.warning("%s", warning)

    def end(self) -> None:
        if self._warning and self._all_clear:
            self._log.info("%s", self._all_clear)
        self._warning = None
