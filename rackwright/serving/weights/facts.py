"""What can be known of a model without fetching its weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .gguf import GgufError, read_header
from .hub import Hub
from .lookup import Found, look_up
from .nas import NotMountedError
from .selection import CONFIG
from .source import SourceError, Wanted, printable, read_json

_GIT_POINTER = b"version https://git-lfs"
_MAX_POINTER_BYTES = 1024


@dataclass(frozen=True)
class Answer:
    """It has one of `facts`, `problem` and `later`."""

    facts: dict[str, Any] | None = None  # the fields of ModelFacts
    problem: str | None = None
    later: str | None = None  # why the source cannot be asked yet
    folder: str | None = None
    warning: str | None = None


def facts_in(found: Found, wanted: Wanted) -> dict[str, Any]:
    weights = found.selection.weights
    for file in weights:
        if file.size_bytes <= _MAX_POINTER_BYTES:
            with found.source.open(file) as stream:
                start = stream.read(len(_GIT_POINTER))
            if start in (_GIT_POINTER, b""):
                cure = "If git made the folder, run `git lfs pull` there; else copy the model again."
                raise SourceError(f"{printable(file.name)} holds no weights. {cure}")
    facts: dict[str, Any] = {"weights_bytes": sum(file.size_bytes for file in weights)}
    if wanted.engine != "llama.cpp":
        config = next(file for file in found.selection.others if file.name == CONFIG)
        return facts | {"config": read_json(found.source, config)}
    try:
        with found.source.open(weights[0]) as stream:
            return facts | {"gguf": read_header(stream)}
    except GgufError as error:
        raise SourceError(f"{wanted.file} {error}. Name a whole GGUF file.") from error


def read_facts(wanted: Wanted, store: Path | None, hub: Hub | None = None, may_mount: bool = True) -> Answer:
    with look_up(wanted, store, hub or Hub(), may_mount) as found:
        folder = str(found.folder) if found.folder else None
        return Answer(facts_in(found, wanted), folder=folder, warning=found.warning)


def answers_for(
    models: Mapping[str, Mapping[str, Any]], store: Path | None, hub: Hub, may_mount: bool
) -> dict[str, dict[str, Any]]:
    def answer(wanted: Wanted) -> Answer:
        try:
            return read_facts(wanted, store, hub, may_mount)
        except NotMountedError as error:
            return Answer(later=f"{wanted.source}: {error} Whether it fits is checked before it is copied.")
        except (SourceError, OSError) as error:
            return Answer(problem=f"{wanted.source}: {error}")

    wanted_by_name = {name: Wanted.of(model) for name, model in models.items()}
    answers = {wanted: answer(wanted) for wanted in dict.fromkeys(wanted_by_name.values())}
    return {name: asdict(answers[wanted]) for name, wanted in wanted_by_name.items()}
