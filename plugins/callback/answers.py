"""Hands each node's answers to `rackwright.drift.survey`, and prints nothing."""

import json
import os
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: answers
type: stdout
short_description: For C(rackwright drift) and C(rackwright discover)
description: Appends a line of JSON for each result to the file that C(RACKWRIGHT_ANSWERS) names.
author: The Rackwright authors
"""


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "rackwright.fleet.answers"

    def v2_runner_on_ok(self, result: Any) -> None:
        self._append(result, "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._append(result, "failed")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._append(result, "unreachable")

    def _append(self, result: Any, status: str) -> None:
        line = {"host": result.host.name, "status": status, "result": dict(result.result)}
        with Path(os.environ["RACKWRIGHT_ANSWERS"]).open("a") as answers:
            print(json.dumps(line, default=str), file=answers)
