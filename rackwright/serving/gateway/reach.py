"""Whether the control host reaches the nodes' fronts, by the addresses that the gateway uses."""

import socket
import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from cryptography import x509

from qual.errors import InputError
from rackwright.power.certificates import holder_of
from rackwright.power.tls import FRONT_NAME, Identity
from rackwright.serving.gateway.routes import Routes, endpoint

_PATIENCE_SECONDS = 5
_AT_ONCE = 64


def problems(routes: Routes, addresses: Mapping[str, str], nodes: Sequence[str]) -> dict[str, str]:
    """Cause and cure, for each node that the gateway cannot use."""
    if unknown := [node for node in nodes if node not in routes.fronts]:
        raise InputError(f"{unknown[0]}: the gateway knows no such node. Use its name in the inventory.")
    trust = ssl.create_default_context(cafile=routes.ca)

    def problem_of(node: str) -> str | None:
        host, port = routes.fronts[node]
        if host not in addresses:
            return (
                f"The control host cannot resolve {host}. Set front_address to a name or address that it can."
            )
        return _problem(node, addresses[host], port, trust)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return {node: text for node, text in zip(nodes, pool.map(problem_of, nodes), strict=True) if text}


def _problem(node: str, address: str, port: int, trust: ssl.SSLContext) -> str | None:
    place = endpoint(address, port)
    try:
        with (
            socket.create_connection((address, port), _PATIENCE_SECONDS) as plain,
            trust.wrap_socket(plain, server_hostname=FRONT_NAME) as connection,
        ):
            holder = holder_of(
                x509.load_der_x509_certificate(connection.getpeercert(binary_form=True) or b"")
            )
    except ssl.SSLCertVerificationError as error:
        return (
            f"The certificate at {place} is not that of a front of this site ({error.verify_message}). "
            "Check front_address and both clocks, or delete the node's /etc/rackwright/agent/node.pem."
        )
    except OSError as error:
        return (
            f"The control host cannot reach the front at {place} ({error.strerror or 'timed out'}). "
            "Open that port in the firewall, or correct front_address or front_listen_addresses."
        )
    if holder != Identity("node", node):
        return f"Another node answers at {place}. Correct front_address, or the name server."
    return None
