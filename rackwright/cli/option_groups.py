"""Options that are listed once, as the fields of a class, and reach a command as one object."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

import typer
from pydantic import BaseModel, ValidationError

from qual.errors import InputError

_UNITS = ("SECONDS", "PERCENT", "MS")


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter stands for the fields of its class, if that is one of two kinds.

    A dataclass has Typer's annotations. Of a pydantic model, each number with a description is an option.
    """
    own = inspect.signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if _is_group(each.annotation)}
    options = [
        option.replace(kind=option.KEYWORD_ONLY)
        for name, each in own.items()
        for option in (_options_of(groups[name]) if name in groups else [each])
    ]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(**{name: _built(groups[name], values) if name in groups else values[name] for name in own})

    vars(run)["__signature__"] = inspect.Signature(options)
    run.__annotations__ = {each.name: each.annotation for each in options}
    return run


def _is_group(kind: object) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or issubclass(kind, BaseModel))


def _options_of(kind: Any) -> Iterator[inspect.Parameter]:
    if dataclasses.is_dataclass(kind):
        yield from inspect.signature(kind).parameters.values()  # type: ignore[arg-type]
        return
    for name, field in kind.model_fields.items():
        if field.description:
            unit = name.rpartition("_")[2].upper()
            option = typer.Option(metavar=unit if unit in _UNITS else "N", help=field.description)
            number: Any = (
                Annotated[int, option] if field.annotation is int else Annotated[float | None, option]
            )
            yield inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=number
            )


def _built(kind: Any, values: Mapping[str, Any]) -> object:
    try:
        return kind(**{name: values[name] for name in inspect.signature(kind).parameters if name in values})
    except ValidationError as error:
        first = error.errors()[0]
        flag, rule = str(first["loc"][0]).replace("_", "-"), first["msg"].replace("Input should", "It must")
        raise InputError(f"--{flag} is {first['input']}. {rule}.") from None
