"""The base of all that a report stores."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler

# Far above any reading, and low enough that no product of a few overflows a float.
_LARGEST = 10**30


def _bound_numbers(schema: Any) -> None:
    if isinstance(schema, list):
        for each in schema:
            _bound_numbers(each)
    elif isinstance(schema, dict):
        if schema.get("type") in ("int", "float"):
            schema.setdefault("ge", -_LARGEST)
            schema.setdefault("le", _LARGEST)
        _bound_numbers(list(schema.values()))


class Record(BaseModel):
    """Every number is finite and bounded, so a damaged file is refused when it is read."""

    model_config = ConfigDict(allow_inf_nan=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        # In the schema, since a validator in Python would take seconds on a large fleet.
        schema = handler(source)
        _bound_numbers(schema)
        return schema
