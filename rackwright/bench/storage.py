"""Results on disk."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from qual.errors import InputError, describe_invalid
from qual.files import prepare_folder, writing_to
from qual.user_files import decode, read_limited
from qual.words import printable
from rackwright.bench.page import result_page
from rackwright.bench.report import BenchReport
from rackwright.bench.sweep import Result, Sweep
from rackwright.files import write_atomically

JSON_NAME, PAGE_NAME, PREVIOUS_NAME = "bench.json", "bench.html", "bench.previous.json"
_MOST_BYTES = 1 << 30
_CURE = "Give a bench.json that `rackwright bench --out` wrote, or its folder."


class ResultFolder:
    def __init__(self, folder: Path) -> None:
        self._folder, self._is_first = folder, True
        prepare_folder(folder)

    @property
    def page(self) -> Path:
        return self._folder / PAGE_NAME

    def write(self, result: Result) -> None:
        """The JSON goes first, since the page can be made again from it."""
        with writing_to(self._folder):
            if self._is_first:
                with suppress(FileNotFoundError):
                    (self._folder / JSON_NAME).replace(self._folder / PREVIOUS_NAME)
            self._is_first = False
            write_atomically(self._folder / JSON_NAME, result.model_dump_json() + "\n")
            write_atomically(self.page, result_page(result))


def brief_json(result: Result) -> str:
    """Without the raw records."""
    if isinstance(result, Sweep):
        return result.model_dump_json(indent=2, exclude={"points": {"__all__": {"raw"}}})
    return result.model_dump_json(indent=2, exclude={"raw"})


def read_result(path: Path) -> Result:
    """From a bench.json, its folder, or the saved output of --json, which lacks `raw`."""
    path = path / JSON_NAME if os.path.isdir(path) else path  # noqa: PTH112 (Path.is_dir may raise)
    text = decode(read_limited(path, _MOST_BYTES, if_unreadable=_CURE, if_larger=_CURE), path)
    if not re.match(r"\s*\{", text):
        raise InputError(f"{path}: it does not hold a JSON object. {_CURE}")
    try:
        fields = from_json(text, allow_inf_nan=False)
        if fields.get("format", 1) == 1:
            return (Sweep if "points" in fields else BenchReport).model_validate(fields)
    except ValidationError as error:
        raise InputError(printable(f"{path}: {describe_invalid(error)}. {_CURE}")) from None
    except InputError as error:  # of its load
        raise InputError(f"{path}: {error}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: it is not JSON, or is cut short ({error}). {_CURE}") from None
    raise InputError(f"{path}: its format is not 1. Read it with the release that wrote it.")
