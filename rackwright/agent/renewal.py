"""Having the node's certificate renewed before it expires."""

import json
import logging
import random
import subprocess
import sys
import time
from pathlib import Path

from rackwright.power.agent.trouble import Trouble

log = logging.getLogger(__name__)

_CHECK_SECONDS = 24 * 3600
_RETRY_SECONDS = 600
_PATIENCE_SECONDS = 120


def check_for_ever(config_dir: Path) -> None:
    """In a child process, which takes the memory of `cryptography` with it."""
    command = [sys.executable, "-m", "rackwright.agent", "renew", f"--config-dir={config_dir}"]
    trouble = Trouble(log)
    while True:
        pause_seconds = _RETRY_SECONDS
        try:
            answer = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_PATIENCE_SECONDS,
                check=True,
            )
        except (subprocess.SubprocessError, OSError) as error:
            cause = error.stderr.strip() if isinstance(error, subprocess.CalledProcessError) else error
            trouble.warn(f"cannot renew the certificate: {cause or error}")
        else:
            trouble.end()
            pause_seconds = _CHECK_SECONDS
            if json.loads(answer.stdout)["changed"]:
                log.info("renewed the certificate")
        time.sleep(pause_seconds * random.uniform(0.9, 1))
