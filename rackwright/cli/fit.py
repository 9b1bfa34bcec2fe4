"""`rackwright fit`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rackwright.cli.options import JsonOption


def _models() -> list[str]:
    from qual.catalog import card_keys

    return card_keys()


def fit(
    path: Annotated[
        Path,
        typer.Argument(metavar="CONFIG.json", help="A model's config.json, its folder, or a .gguf file."),
    ],
    gpu: Annotated[
        str,
        typer.Option(
            metavar="MODEL", help='Such as rtx4090, "RTX 5090" or "A100 80GB".', autocompletion=_models
        ),
    ],
    gpus: Annotated[str, typer.Option(metavar="N", help="The number of cards for one replica.")] = "1",
    context: Annotated[
        str | None,
        typer.Option(
            metavar="TOKENS", help="Of one request; 32k is 32,768. Default: the longest that is safe."
        ),
    ] = None,
    concurrency: Annotated[
        str | None, typer.Option(metavar="N", help="Requests at once. Default: as many as fit.")
    ] = None,
    quantization: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="fp8 or bitsandbytes, done at load; awq_marlin or gptq_marlin, for a 4-bit checkpoint.",
        ),
    ] = None,
    kv_cache_dtype: Annotated[str, typer.Option(metavar="NAME", help="auto (16 bits) or fp8.")] = "auto",
    memory_utilization: Annotated[
        str, typer.Option(metavar="SHARE", help="vLLM's share of each card's memory, from 0 to 1.")
    ] = "0.9",
    tensor_parallel: Annotated[
        str | None,
        typer.Option(metavar="N", help="Cards that split each layer. Default: the best that fits."),
    ] = None,
    language_model_only: Annotated[
        bool, typer.Option("--language-model-only", help="Run a vision model without images.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Work out whether a model fits, and how to split it.

    Exits with 0 if it fits, 1 if it does not, 2 on bad input, and 3 if the model cannot be sized.

    Example: rackwright fit config.json --gpu rtx4090 --gpus 4 --context 32k
    """
    from rackwright.serving.fit.answer import answer, as_text
    from rackwright.serving.fit.question import read_question

    settings = {
        "context_tokens": context,
        "concurrency": concurrency,
        "quantization": quantization,
        "kv_cache_dtype": kv_cache_dtype,
        "memory_utilization": memory_utilization,
        "tensor_parallel": tensor_parallel,
        "arguments": ["--language-model-only"] if language_model_only else None,
    }
    result = answer(read_question(path, gpu, gpus, settings))
    print(json.dumps(result, indent=2) if as_json else as_text(result))
    raise typer.Exit(0 if result["fits"] else 1)
