"""Which server a command measures: the one that its options name, or else the site's gateway."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qual.errors import InputError
from qual.words import printable
from rackwright.words import listing

if TYPE_CHECKING:  # a run with no inventory needs no Ansible, and --help no aiohttp
    from rackwright.bench.endpoint import Endpoint
    from rackwright.cli.bench_site import Gateway
    from rackwright.site.model import Site


@dataclass(frozen=True)
class ServerOptions:
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="The server, ending in /v1. Default: the inventory's gateway."
        ),
    ] = None
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="NAME", help="The model to ask. Default: the inventory's only one."),
    ] = None
    key_file: Annotated[
        Path | None,
        typer.Option(
            "--key-file",
            metavar="FILE",
            help="Holds the API key. Default: $RACKWRIGHT_API_KEY, or for the gateway one of the site's.",
        ),
    ] = None
    ca_file: Annotated[
        Path | None,
        typer.Option(
            "--ca",
            metavar="FILE",
            help="The authority to trust. Default: the system's, or the gateway's own.",
        ),
    ] = None

    def endpoint(self, found: "tuple[Site, Gateway] | None") -> "Endpoint":
        """`found` is from `read_site`. The site's key and authority are used for its gateway alone."""
        from rackwright.bench.endpoint import Endpoint, read_key

        key = read_key(self.key_file)
        if found is None:
            if self.url is None or self.model is None:
                raise InputError(
                    "Name the server with --url and --model, or a site with -i. "
                    "Example: --url http://localhost:8000/v1 --model NAME"
                )
            return Endpoint(self.url, self.model, key, self.ca_file)
        site, gateway = found
        url = gateway.url if self.url is None else self.url
        named = Endpoint(url, _model_of(site, self.model), key, self.ca_file)
        if not gateway.is_at(named.url):
            return named
        return Endpoint(named.url, named.model, key or gateway.key(), self.ca_file or gateway.ca)


def declared_contexts_tokens(site: "Site", model: str) -> list[int | None]:
    return [node.models[model].context_tokens for node in site.nodes.values() if model in node.models]


def _model_of(site: "Site", model: str | None) -> str:
    served = sorted({each.name for node in site.nodes.values() for each in node.replicas if each.gpus})
    if model is None and len(served) == 1:
        return served[0]
    if model is None or model not in served:
        cause = "Name a model with --model" if model is None else f'No node serves "{printable(model)}"'
        raise InputError(f"{cause}. The inventory's serving_models has: {listing(served) or 'none'}.")
    return model
