"""What the gateway's action plugins share."""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.utils.vars import transform_to_native_types

from rackwright.serving.gateway.settings import GatewaySettings, read_settings


def settings_in(variables: Mapping[str, Any], template: Callable[[Any], Any]) -> GatewaySettings:
    """Read from the variables, not passed as arguments, which callbacks may print with a key in them."""
    values = {name: template(variables[name]) for name in GatewaySettings.model_fields}
    return read_settings(GatewaySettings, transform_to_native_types(values, redact=False))
