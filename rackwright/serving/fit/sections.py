"""Reading the numbers in a model's description, within bounds."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from qual.errors import describe_invalid
from qual.profile import WholeNumber
from rackwright.serving.fit.problems import BadDescriptionError

Size = Annotated[WholeNumber, Field(ge=1, le=2**25)]
Count = Annotated[WholeNumber, Field(ge=0, le=2**25)]
LayerCount = Annotated[WholeNumber, Field(ge=1, le=1024)]


class Section(BaseModel):
    """The keys that matter, out of a file that has many more. A null counts as left out."""

    model_config = ConfigDict(extra="ignore", frozen=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise ValueError("must be an object, in braces")
        return {key: value for key, value in values.items() if value is not None}


_SectionT = TypeVar("_SectionT", bound=Section)


def read_section(kind: type[_SectionT], values: object, name: str = "") -> _SectionT:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        causes = (
            describe_invalid(error).replace("Field required", "is missing").replace("Input should", "must")
        )
        raise BadDescriptionError(f"{name}: {causes}" if name else causes) from None
