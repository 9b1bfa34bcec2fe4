"""Run 1,000 synthetic agents against a real controller that is pinned to one core.

The site is the example rack a hundred times over, in one group. Half of the cards are at work, 67 of them
start or stop each second, and the metrics are scraped every 15 s. The agents share another core.
Both cores must be free: a controller that gets half of its own falls behind.
Run: python benchmarks/many_agents.py [--agents N] [--seconds S]
"""

import argparse
import asyncio
import gc
import math
import os
import resource
import ssl
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import aiohttp
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.figures import meets, percentile
from benchmarks.synthetic_agent import SyntheticAgent, Tally
from qual.errors import UnavailableError
from rackwright.power.certificates import to_pem
from rackwright.power.controller import decisions
from rackwright.power.controller.authority import Authority, load_authority
from rackwright.power.controller.fleet import Fleet, Membership
from rackwright.power.controller.register import open_register
from rackwright.power.tls import Credentials, Identity
from rackwright.site.inventory import load_site
from rackwright.site.model import Group, Site
from tests.power.rig import ControllerProgram

WARM_UP_SECONDS = 20
SCRAPE_SECONDS = 15
BUDGET_WATTS_A_NODE, CUT_WATTS_A_NODE = 1650, 1400
STEPS = b"rackwright_controller_step_seconds"
EXAMPLE = Path(__file__).parents[1] / "inventory/example"


def racks(node_count: int) -> Site:
    example = load_site([str(EXAMPLE)])
    circuits, nodes = {}, {}
    for rack in range(math.ceil(node_count / len(example.nodes))):
        for name, circuit in example.circuits.items():
            parent = circuit.parent and f"{rack}-{circuit.parent}"
            circuits[f"{rack}-{name}"] = circuit.model_copy(update={"parent": parent})
        for name, node in example.nodes.items():
            feeds = {supply: f"{rack}-{circuit}" for supply, circuit in node.feeds.items()}
            nodes[f"{rack}-{name}"] = node.model_copy(update={"feeds": feeds, "group": "all"})
    groups = {"all": Group(budget_watts=BUDGET_WATTS_A_NODE * node_count)}
    return Site(circuits=circuits, groups=groups, nodes=dict(list(nodes.items())[:node_count]))


def enroll_all(controller: ControllerProgram, site: Site) -> None:
    fleet = decisions.load_site(Fleet(epoch=1), site)
    members = dict.fromkeys(site.nodes, Membership("enrolled", "pass"))
    with open_register(controller.state, replace(fleet, members=members)):
        pass


def certified(authority: Authority, folder: Path, name: str) -> ssl.SSLContext:
    """A key and a certificate of its own. `sign` would wait for the disk several times for each."""
    own, key = Credentials.in_folder(folder, "node"), ec.generate_private_key(ec.SECP256R1())
    own.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    own.certificate.write_text(to_pem(authority.issue(key.public_key(), Identity("node", name))))
    return own.context()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def scrape_steps(controller: ControllerProgram) -> dict[str, float]:
    """The histogram of step times, by the upper end of each bucket, and its `sum`."""
    with closing(controller.connect()) as connection:
        text = connection.ask("GET", "/metrics")
    lines = text[text.index(b"# HELP " + STEPS) :].split(b"\n# HELP ", 1)[0]
    (family,) = text_string_to_metric_families(lines.decode())
    return {each.labels.get("le") or each.name.rpartition("_")[2]: each.value for each in family.samples}


async def watch(controller: ControllerProgram, tally: Tally, seconds: int) -> list[bool]:
    pid, first = controller.daemon.pid, await asyncio.to_thread(scrape_steps, controller)
    vars(tally).update(vars(Tally()))
    began, cpu_before, own_before, memory_mb = time.monotonic(), cpu_seconds(pid), time.process_time(), []
    scrapes_seconds = []
    for second in range(1, seconds + 1):
        await asyncio.sleep(began + second - time.monotonic())
        memory_mb.append(resident_mb(pid))
        if second % SCRAPE_SECONDS == 0 or second == seconds:
            last = await asyncio.to_thread(scrape_steps, controller)
            scrapes_seconds.append(time.monotonic() - began - second)
    took = time.monotonic() - began
    steps = {key: last[key] - first[key] for key in last}
    longest = min(
        float(key) for key in steps.keys() - {"sum", "count", "created"} if steps[key] == steps["count"]
    )
    third = seconds // 3
    peaks_mb = [max(memory_mb[start : start + third]) for start in (0, third, seconds - third)]
    print(
        f"A second: {tally.reports / took:.0f} reports, {tally.orders / took:.0f} orders, "
        f"{steps['count'] / took:.1f} steps of {1000 * steps['sum'] / steps['count']:.0f} ms on average. "
        f"The agents took {100 * (time.process_time() - own_before) / took:.0f}% of their core."
    )
    print(
        f"Resident memory, the peak of each third of the run: {', '.join(f'{mb:.0f}' for mb in peaks_mb)} MB"
    )
    print(f"A lender has its share back: P99 {percentile(tally.raise_seconds, 99):.2f} s (no target)")
    print(f"The slowest scrape of the metrics: {max(scrapes_seconds):.1f} s (no target)")
    return [
        meets("Controller's CPU", 100 * (cpu_seconds(pid) - cpu_before) / took, 100, "% of a core"),
        meets("Longest step, which a rest as long follows, under", longest, 0.5, "s"),
        meets(
            "Age of a report when it is read (a ping's round trip), P99",
            percentile(tally.ping_seconds, 99),
            1,
            "s",
        ),
        meets(
            "Leases that lapsed, and lines that were lost", tally.lapsed_leases + tally.lost_lines, 0, "times"
        ),
        meets("Memory's growth in the last third", 100 * (peaks_mb[2] / peaks_mb[1] - 1), 3, "%"),
    ]


async def stop(controller: ControllerProgram, tasks: list[asyncio.Task[None]]) -> None:
    controller.kill()
    # A task group that is already failing can swallow one cancellation.
    while tasks := [task for task in tasks if task.cancel()]:
        await asyncio.wait(tasks, timeout=1)


async def measure(controller: ControllerProgram, site: Site, seconds: int) -> bool:
    tally, authority = Tally(), load_authority(controller.config)
    agents = [SyntheticAgent(certified(authority, controller.config, name), tally) for name in site.nodes]
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        tasks = [asyncio.create_task(agent.run(session, controller.port)) for agent in agents]
        await asyncio.sleep(WARM_UP_SECONDS)
        try:
            met = await asyncio.wait_for(watch(controller, tally, seconds), seconds + 2 * SCRAPE_SECONDS)
        except (TimeoutError, UnavailableError):
            print("The controller fell so far behind that it could not be measured.  MISSED")
            await stop(controller, tasks)
            return False
        borrowers = sum(
            bool(each.share and max(each.limits_watts) > max(each.share.limits_watts)) for each in agents
        )
        began, cut_watts = time.monotonic(), CUT_WATTS_A_NODE * len(agents)
        cut = await asyncio.to_thread(
            controller.ask, "/v1/budget", group="all", watts=cut_watts, wait_seconds=10
        )
        print(
            f"A budget cut while {borrowers} nodes borrow: {len(cut['confirmed'])} nodes read it back in "
            f"{time.monotonic() - began:.2f} s (no target at this size)"
        )
        await stop(controller, tasks)
    return all(met) and borrowers > 0 and not cut["pending"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    controller_core, *other_cores = os.sched_getaffinity(0)
    gc.disable()  # a pause of the agents would be charged to the controller
    site = racks(arguments.agents)
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w") as log:
        controller = ControllerProgram(Path(folder))
        enroll_all(controller, site)
        os.sched_setaffinity(0, [controller_core])  # the controller inherits it, with all its threads
        try:
            controller.serve(log=log)
            os.sched_setaffinity(0, other_cores or [controller_core])
            print(f"{len(site.nodes)} synthetic agents, loopback.")
            return 0 if asyncio.run(measure(controller, site, max(arguments.seconds, 3))) else 1
        finally:
            controller.kill()


if __name__ == "__main__":
    sys.exit(main())
