"""Reads what a machine knows of the site's CA and controller. It reads no key."""

import json
import socket
import ssl
from contextlib import suppress
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: backup_survey
short_description: Read a machine's certificates and share, and see whether its controller answers
description:
  - A restore learns from it what has happened since the backup, and whether the old controller still runs.
author: The Rackwright authors
"""
EXAMPLES = """
- name: It is known what the node trusts
  rackwright.fleet.backup_survey:
"""
RETURN = """
survey:
  description: The fields of C(rackwright.backup.content.Survey).
  type: dict
  returned: success
"""

FILES = {
    "trusted_ca": "/etc/rackwright/agent/ca.pem",
    "node_certificate": "/etc/rackwright/agent/node.pem",
    "revocation_list": "/etc/rackwright/front/revoked.crl",
    "share": "/var/lib/rackwright-agent/share.json",
    "own_ca": "/etc/rackwright/controller/ca.pem",
    "own_certificate": "/etc/rackwright/controller/server.pem",
}
AGENT_SETTINGS = Path("/etc/rackwright/agent/agent.json")
TIMEOUT_SECONDS = 10


def text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def controller_of(agent_settings: str, trusted_ca: str) -> dict[str, str]:
    """Empty unless a server with a certificate of that CA answers where the agent looks."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        address = json.loads(agent_settings)["controller"]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=trusted_ca)
        with (
            socket.create_connection((address["host"], int(address["port"])), TIMEOUT_SECONDS) as plain,
            context.wrap_socket(plain, server_hostname="controller.rackwright.invalid") as connection,
        ):
            certificate = connection.getpeercert(binary_form=True) or b""
        return {
            "controller_address": f"{address['host']}:{address['port']}",
            "controller_certificate": ssl.DER_cert_to_PEM_cert(certificate),
        }
    return {}


def main() -> None:
    module = AnsibleModule({}, supports_check_mode=True)
    survey = {name: text_of(Path(path)) for name, path in FILES.items()}
    module.exit_json(
        changed=False, survey=survey | controller_of(text_of(AGENT_SETTINGS), survey["trusted_ca"])
    )


if __name__ == "__main__":
    main()
