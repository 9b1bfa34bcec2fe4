"""What the repair of a half-finished install must not harm on a machine."""

from collections.abc import Collection

from rackwright.provision.state import NodeState
from rackwright.provision.summary import others_work


def to_spare(machine: NodeState, name: str, may_disturb: Collection[str]) -> dict[str, str]:
    """The fields of `rackwright.packages.change.Request` that follow from the machine's state."""
    work = "" if name in may_disturb else others_work(machine, name)
    return {
        "driver_in_service": (machine.loaded_driver or "") if machine.keeps_its_driver else "",
        "work_on_gpus": work if machine.gpus_in_use else "",
        "work_in_containers": work if machine.foreign_containers else "",
    }
