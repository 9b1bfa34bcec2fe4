"""Read a model's config.json, folder or GGUF file from this machine."""

import json
import re
from pathlib import Path
from typing import Any

from qual.errors import InputError
from qual.user_files import decode, read_limited
from qual.words import printable
from rackwright.serving.fit.families import family_name
from rackwright.serving.sizing import ModelFacts
from rackwright.serving.weights.facts import read_facts
from rackwright.serving.weights.hub import Hub
from rackwright.serving.weights.selection import CONFIG
from rackwright.serving.weights.source import SourceError, Wanted

MAX_CONFIG_BYTES = 16 << 20
_FETCH_RAW = "Download config.json again with the hub's download button, or from its /resolve/main/ address."
_WHAT_TO_GIVE = "Give the model's config.json, its folder, or a file whose name ends in .gguf."


def read_model(path: Path) -> tuple[ModelFacts, list[str]]:
    """Its facts, and notes on them."""
    try:
        if path.is_dir():
            return _read_folder(path)
        path.stat()
        if path.suffix.lower() == ".gguf":
            folder = str(path.absolute().parent)
            return _facts(Wanted(source=folder, engine="llama.cpp", file=path.name)), []
        return ModelFacts(config=_read_config(path)), []
    except FileNotFoundError:
        cause = "does not exist. Download the model's config.json, and give its path."
        if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(?<!\.json)(?<!\.gguf)", str(path), re.ASCII):
            cause += f" For a model on the hub, it is {Hub.endpoint}/{path}/resolve/main/config.json"
    except OSError as error:
        cause = f"cannot be read: {error.strerror}. {_WHAT_TO_GIVE}"
    except SourceError as error:
        cause = str(error).removeprefix(f"{path.name} ")
    raise _refusal(path, cause)


def _refusal(path: Path, cause: str) -> InputError:
    return InputError(printable(f"{path}: {cause}"))


def _read_folder(folder: Path) -> tuple[ModelFacts, list[str]]:
    if not (folder / CONFIG).exists():
        raise _refusal(folder, "holds no config.json. Give the model's own folder, or its .gguf file.")
    config = _read_config(folder / CONFIG)
    try:
        return _facts(Wanted(source=str(folder.absolute()))), []
    except SourceError as error:
        return ModelFacts(config=config), [f"The estimate goes by config.json alone: {error}"]


def _facts(wanted: Wanted) -> ModelFacts:
    return ModelFacts.model_validate(read_facts(wanted, store=None).facts)


def _read_config(path: Path) -> dict[str, Any]:
    content = read_limited(path, MAX_CONFIG_BYTES, if_unreadable=_WHAT_TO_GIVE, if_larger=_WHAT_TO_GIVE)
    if content.startswith(b"GGUF"):
        raise _refusal(path, "is a GGUF file. Give it a name that ends in .gguf.")
    try:
        config = json.loads(decode(content, path))
    except json.JSONDecodeError as error:
        raise _refusal(path, f"{_what_it_is(error)}. {_FETCH_RAW}") from None
    except (ValueError, RecursionError):
        raise _refusal(path, f"has a number too long, or nesting too deep. {_FETCH_RAW}") from None
    if not isinstance(config, dict):
        raise _refusal(path, f"holds no JSON object. {_FETCH_RAW}")
    if family_name(config) is None and path.name != CONFIG:
        raise _refusal(path, f"names no model_type, so it is not a model's config.json. {_WHAT_TO_GIVE}")
    return config


def _what_it_is(error: json.JSONDecodeError) -> str:
    start = error.doc.lstrip()[:100]
    if not start:
        return "is empty"
    if start.startswith("<"):
        return "is a web page, not the file that the page shows"
    if start.startswith("version https://git-lfs"):
        return "is only the pointer that Git LFS leaves in place of the file"
    if start.startswith(("Access to model", "Invalid username", "Invalid credentials")):
        return "is the hub's refusal: the model needs your token and its licence accepted"
    return f"is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
