"""The variables that monitoring reads, apart from the two that are secrets."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, ValidationError

from qual.errors import InputError
from qual.profile import Settings, WholeNumber

NODE_EXPORTER_PORT = 9100
_Port = Annotated[WholeNumber, Field(ge=1, le=65535)]
_OwnPort = Annotated[WholeNumber, Field(ge=1024, le=65535)]


class MonitoringSettings(Settings):
    """The role's defaults are the defaults. Those given here belong to other roles."""

    # The rules look back as little as five minutes, and need several samples in that.
    monitoring_interval_seconds: WholeNumber = Field(ge=2, le=60)
    monitoring_retention_days: WholeNumber = Field(ge=1, le=3650)
    monitoring_retention_gib: WholeNumber = Field(ge=1)
    monitoring_prometheus_port: _OwnPort
    monitoring_alertmanager_port: _OwnPort
    monitoring_grafana_port: _OwnPort
    monitoring_grafana_enabled: bool
    power_controller_port: _Port = 7443
    gateway_metrics_port: _Port = 9402


def read_settings(variables: Mapping[str, Any]) -> MonitoringSettings:
    try:
        settings = MonitoringSettings.model_validate(variables)
    except ValidationError as error:
        lines = [f"{each['loc'][0]} is {each['input']!r}. {each['msg']}." for each in error.errors()]
        raise InputError("\n".join(lines)) from None
    owners = {NODE_EXPORTER_PORT: "the node exporter"}
    for name, port in settings:
        if name.endswith("_port") and owners.setdefault(port, name) != name:
            raise InputError(f"{name} is {port}, and so is {owners[port]}. Give each a port of its own.")
    return settings
