"""The base of the collection's action plugins."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.vars import load_extra_vars

from qual.errors import InputError, RackwrightError


class Action(ActionBase):  # type: ignore[misc]
    """Runs on the machine that runs Ansible, and shows our errors as plain messages."""

    _requires_connection = False

    @abstractmethod
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]: ...

    def extra_names(self) -> list[str]:
        """The variables given with -e. Only those are consent: the inventory's would hold for every run."""
        names = list(load_extra_vars(self._loader))
        if "_raw_params" in names:  # Ansible's name for what follows a space in -e
            raise InputError(
                "-e has a word that belongs to no variable, so nothing was changed. "
                "Write a list as NODE,NODE, with no space."
            )
        return names

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return {"changed": False} | self.act(self._task.args, task_vars or {})
        except RackwrightError as error:
            return {"failed": True, "msg": str(error)}
