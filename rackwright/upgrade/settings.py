"""The settings of a run of upgrade.yml."""

from collections.abc import Collection
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from qual.errors import InputError
from rackwright.power.messages import first_complaint
from rackwright.upgrade.rollout import batch_size


class Settings(BaseModel):
    upgrade_canary: Annotated[str, BeforeValidator(lambda given: given or "")]
    upgrade_batch_size: int | str
    upgrade_tolerance_percent: Annotated[
        float, BeforeValidator(lambda given: str(given).removesuffix("%")), Field(ge=1, lt=100)
    ]

    @property
    def tolerance(self) -> float:
        return self.upgrade_tolerance_percent / 100


def read_settings(given: object, nodes: Collection[str]) -> Settings:
    try:
        settings = Settings.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{first_complaint(error)}. Correct it, and run again.") from None
    if settings.upgrade_canary and settings.upgrade_canary not in nodes:
        raise InputError(
            f"upgrade_canary: {settings.upgrade_canary} is not in the inventory. Use a node's full name."
        )
    batch_size(settings.upgrade_batch_size, len(nodes))
    return settings
