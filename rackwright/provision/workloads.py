"""The units that the power agent stops in an emergency, and the settings that keep them stopped."""

from pydantic import TypeAdapter, ValidationError

from qual.errors import InputError
from rackwright.power.agent.store import UnitName
from rackwright.power.messages import first_complaint
from rackwright.serving.paths import unit_name

_REPLICAS = unit_name(0).partition("0")[0]  # their unit has the settings itself
_LIMITS = "rackwright-limits.service"


def workload_units(names: object, gpu_count: int = 0) -> list[str]:
    """Every slot's unit, in use or not, so that a change of models needs no word to the agent; then `names`.

    Checked here, since an agent with a bad name in its settings would not start.
    """
    try:
        units = TypeAdapter(list[UnitName]).validate_python(names)
    except ValidationError as error:
        cause = first_complaint(error).replace("Value error, ", "")
        raise InputError(
            f"site_workload_units is {names!r} ({cause}). Give a list such as [trainer.service]."
        ) from None
    if _LIMITS in units:
        raise InputError(f"site_workload_units: {_LIMITS} is no workload. Take it out.")
    return list(dict.fromkeys([*map(unit_name, range(gpu_count)), *units]))


def foreign_units(names: object) -> list[str]:
    return [unit for unit in workload_units(names) if not unit.startswith(_REPLICAS)]
