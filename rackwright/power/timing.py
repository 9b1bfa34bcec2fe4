"""The times on which leases and loans rest. Both sides and the agent's unit must agree on them."""

import time

# An agent holds a limit above its share this long after the report that the lease answers.
LEASE_SECONDS = 6.0
# rackwright-agent.service: WatchdogSec, and the time for killing the agent and running ExecStopPost.
WATCHDOG_SECONDS = 10.0
STOP_HOOK_SECONDS = 19.0
# By how much two machines' clocks may differ in rate. Their readings are never compared.
CLOCK_DRIFT = 0.01

# A lease has ended this long after it was sent, even on a node whose agent froze.
LEASE_SPAN_SECONDS = (LEASE_SECONDS + WATCHDOG_SECONDS + STOP_HOOK_SECONDS) * (1 + CLOCK_DRIFT)
# The controller relies on a loan this long after it sent the grant: a lease's span, and time to renew.
LOAN_TRUST_SECONDS = LEASE_SPAN_SECONDS + LEASE_SECONDS
# The lender holds it this long after the grant arrived.
LOAN_SECONDS = LOAN_TRUST_SECONDS * (1 + CLOCK_DRIFT)

RENEW_SECONDS = 2.0
# Agents report every second. After this long, a node neither lends nor borrows.
QUIET_SECONDS = 3.0
# After this long, a report no longer says what the cards hold.
FRESH_SECONDS = 5


def uptime_seconds() -> float:
    """Monotonic, and unlike `time.monotonic` it runs on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
