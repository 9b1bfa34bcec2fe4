"""Which of a source's files an engine loads. Many models carry their weights in several forms."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .source import File, Source, SourceError, Wanted, printable, read_json

CONFIG = "config.json"
_SHOWN_NAMES = 8
# vLLM's order of preference, each with the index that names its parts.
_MISTRAL_FORM = (r"consolidated[^/]*\.safetensors", "consolidated.safetensors.index.json")
_USUAL_FORMS = (
    (r"(?!consolidated)[^/]*\.safetensors", "model.safetensors.index.json"),
    (r"(?!training_args|optimizer|openvino)[^/]*\.bin", "pytorch_model.bin.index.json"),
)
# Settings, tokenizers, templates, the code for --trust-remote-code, and an embedding model's last stages.
_SUPPORT = re.compile(
    r"(?!.*\.index\.json$|trainer_state)[^/]*\.(json|txt|jinja|py|tiktoken|model(\.v\w+)?)"
    r"|additional_chat_templates/[^/]*\.jinja|\d_\w+/[^/]*\.(json|safetensors)"
)
_GGUF_PART = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.gguf")
_SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.(?:safetensors|bin)")


@dataclass(frozen=True)
class Selection:
    weights: tuple[File, ...]
    others: tuple[File, ...] = ()

    @property
    def files(self) -> tuple[File, ...]:
        return self.others + self.weights


def stays_inside(name: str) -> bool:
    """Hidden names are refused too, so that none can pose as the store's own record."""
    parts = name.split("/")
    return name.isprintable() and "\\" not in name and all(part and part[0] != "." for part in parts)


def select(source: Source, wanted: Wanted) -> Selection:
    files = source.files()
    selection = (
        _for_llama_cpp(files, wanted) if wanted.engine == "llama.cpp" else _for_vllm(source, files, wanted)
    )
    for file in selection.files:
        if not stays_inside(file.name):
            name = printable(file.name)
            raise SourceError(f"its file name {name} would lead out of the model's folder. Do not trust it.")
    return selection


def _some(names: Iterable[str]) -> str:
    texts = sorted(map(printable, names))
    rest = f" and {len(texts) - _SHOWN_NAMES} more" if texts[_SHOWN_NAMES:] else ""
    return ", ".join(texts[:_SHOWN_NAMES]) + rest


def _loadable_ggufs(files: Mapping[str, File]) -> list[str]:
    later_parts = {name for name in files if (part := _GGUF_PART.fullmatch(name)) and int(part[2]) > 1}
    return [name for name in files if name.lower().endswith(".gguf") and name not in later_parts]


def _all_of(names: Iterable[str], files: Mapping[str, File]) -> tuple[File, ...]:
    wanted = sorted(set(names))
    if missing := [name for name in wanted if name not in files]:
        raise SourceError(
            f"its weights are incomplete, without {_some(missing)}. Copy all of the model there."
        )
    return tuple(files[name] for name in wanted)


def _for_llama_cpp(files: Mapping[str, File], wanted: Wanted) -> Selection:
    choices = _loadable_ggufs(files)
    if not wanted.file or wanted.file not in files:
        cure = f"Set `file` to one of {_some(choices)}." if choices else "Name a source that has GGUF files."
        raise SourceError(f"it has no file {wanted.file or 'named for llama.cpp'}. {cure}")
    names = [wanted.file]
    if part := _GGUF_PART.fullmatch(wanted.file):
        names = [f"{part[1]}-{number:05}-of-{part[3]}.gguf" for number in range(1, max(int(part[3]), 1) + 1)]
        if wanted.file != names[0]:
            raise SourceError(f"{wanted.file} is a later part of a split file. Name the first, {names[0]}.")
    # A path that starts with a slash may be one in the engine's image.
    projector = [wanted.projector] if wanted.projector and not wanted.projector.startswith("/") else []
    return Selection(_all_of(names, files) + _all_of(set(projector).difference(names), files))


def _for_vllm(source: Source, files: Mapping[str, File], wanted: Wanted) -> Selection:
    if CONFIG not in files:
        ggufs = _loadable_ggufs(files)
        cure = f"For its GGUF files, set `engine: llama.cpp`, and `file` to one of {_some(ggufs)}."
        usual_cure = "Name the model, or the folder, that holds it beside the weights."
        raise SourceError(f"it has no {CONFIG}, which vLLM needs. {cure if ggufs else usual_cure}")
    support = tuple(files[name] for name in sorted(files) if _SUPPORT.fullmatch(name) and name[0] != ".")
    takes_mistral = wanted.load_format in (None, "auto", "mistral")
    for pattern, index in (_MISTRAL_FORM, *_USUAL_FORMS) if takes_mistral else _USUAL_FORMS:
        names = [name for name in files if re.fullmatch(pattern, name) and name[0] != "."]
        if names and index in files:
            return Selection(_all_of(_parts_in(source, files[index]), files), (*support, files[index]))
        if names:
            _require_every_shard(names)
            return Selection(_all_of(names, files), support)
    raise SourceError("it has no weights that vLLM loads (*.safetensors or *.bin). Name one that has.")


def _require_every_shard(names: Iterable[str]) -> None:
    """For a copy that broke off before its index. Shards count from 0 or from 1, so only count them."""
    shards = Counter((shard[1], int(shard[3])) for name in names if (shard := _SHARD.fullmatch(name)))
    for (_, count), found in shards.items():
        if found < count:
            raise SourceError(
                f"its weights are incomplete, with {found} of {count} parts. Copy all of the model there."
            )


def _parts_in(source: Source, index: File) -> list[str]:
    parts = read_json(source, index).get("weight_map")
    if not (isinstance(parts, dict) and parts and all(isinstance(name, str) for name in parts.values())):
        raise SourceError(f"{index.name} names no files in its weight_map. Replace it with the model's own.")
    return list(parts.values())
