"""`bench` and `capacity validate` on the demo's fleet, with a load and thresholds that suit a busy host."""

import json
import subprocess
from contextlib import contextmanager

from rackwright.lab import layout
from rackwright.lab.machine import all_machines
from tests.lab.clients import gateway_client
from tests.lab.driving import CHECKOUT, Site, eventually
from tests.lab.test_main_job_rolling import stream

SITE = Site(CHECKOUT)
PARKED_CARD_WATTS = 60
# The users keep a queue of prompts before each engine, so the cards set the pace and the host does not.
PROMPT_TOKENS, OUTPUT_TOKENS, USERS = 600, 2, 10
OPTIONS = {
    "--users-per-node": USERS,
    "--warm-up-seconds": 4,
    "--step-seconds": 10,
    "--drill-seconds": 2,
    "--ready-seconds": 180,
    "--min-requests": 20,
    "--min-throughput-percent": 77,
    "--max-latency-rise-percent": 100,
    "--max-p99-rise-percent": 200,
    "--max-gap-seconds": 10,
    "--max-cut-seconds": 10,
    "--max-expiry-seconds": 12,
}


def nodes():
    return [machine.name for machine in all_machines() if machine.name != layout.CONTROL]


def tight_budget_watts():
    """One node runs at 450 W. With two, the busy cards borrow up to 330 W, and with three they get 196 W."""
    hosts_watts, parked_watts = len(nodes()) * 200, (len(nodes()) - 1) * 4 * PARKED_CARD_WATTS
    return round((hosts_watts + parked_watts + 4 * 470) / 0.92)


def write_trace(folder):
    rows = (
        f"2024-05-10 00:{at // 60:02}:{at % 60:02},{PROMPT_TOKENS},{OUTPUT_TOKENS}\n" for at in range(600)
    )
    path = folder / "prompts.csv"
    path.write_text("TIMESTAMP,ContextTokens,GeneratedTokens\n" + "".join(rows))
    return path


@contextmanager
def started(*arguments):
    # A test run in the background would hand SIGINT on as ignored.
    command = ["env", "--default-signal=INT", SITE.programs / "rackwright"]
    command += [*map(str, arguments), "--inventory", ".lab", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=CHECKOUT, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def outcome_of(process, exit_code):
    stdout, stderr = process.communicate(timeout=900)
    print(stderr)
    assert process.returncode == exit_code, stderr
    return json.loads(stdout)


def validation(folder, *more):
    options = [word for option in OPTIONS.items() for word in option]
    return started(
        "capacity", "validate", "--yes", "--trace", write_trace(folder), "--out", folder, *options, *more
    )


def read_until(process, words):
    seen = ""
    while words not in seen:
        line = process.stderr.readline()
        assert line, seen
        seen += line


def group():
    return SITE.status()["groups"]["rack1"]


def policy():
    """What a validation may change for a while."""
    shown = group()
    return {key: shown[key] for key in ("mode", "limit_watts", "budget_source", "trial", "parked")}


def wait_until_all_serve():
    with gateway_client() as client:

        def answering():
            return {stream(client, conversation, 1) for conversation in range(40)}

        eventually(lambda: answering() == set(nodes()), seconds=180, pause_seconds=2)
