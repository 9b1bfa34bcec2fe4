"""The units that the power agent stops in an emergency, and the settings that keep them stopped."""

from pydantic import TypeAdapter, ValidationError

from rackwright.errors import InputError
from rackwright.power.agent.store import UnitName
from rackwright.power.messages import first_complaint

_OWN_WORKLOAD = "rackwright-vllm.service"  # its unit has the settings itself
_LIMITS = "rackwright-limits.service"


def workload_units(names: object) -> list[str]:
    """Checked here, since an agent with a bad name in its settings would not start."""
    try:
        units = TypeAdapter(list[UnitName]).validate_python(names)
    except ValidationError as error:
        cause = first_complaint(error).replace("Value error, ", "")
        raise InputError(
            f"site_workload_units is {names!r} ({cause}). "
            f"Give a list such as [{_OWN_WORKLOAD}, trainer.service]."
        ) from None
    if _LIMITS in units:
        raise InputError(f"site_workload_units: {_LIMITS} is no workload. Take it out.")
    return list(dict.fromkeys(units))


def foreign_units(names: object) -> list[str]:
    return [unit for unit in workload_units(names) if unit != _OWN_WORKLOAD]
