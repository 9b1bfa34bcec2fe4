"""The demo's fleet as a tight group on a UPS: two busy nodes, and two idle ones that lend to them."""

import json
from concurrent.futures import ThreadPoolExecutor

from rackwright.lab import layout, lifecycle
from rackwright.site.inventory import load_site
from rackwright.site.model import Group
from tests.lab.driving import CHECKOUT, eventually, host
from tests.lab.sampler import Sampler

BORROWERS, LENDERS = ["node01", "node02"], ["node03", "node04"]
NODES = [*BORROWERS, *LENDERS]
BUDGET_WATTS, SHARE_WATTS = 7200, 364
# Four nodes at their floors draw 3,479 W, so the last one has to stop.
BATTERY_WATTS = 3200


def on_each(machines, action):
    with ThreadPoolExecutor(len(machines)) as pool:
        return list(pool.map(action, machines))


def signal_unit(machine, unit, signal):
    host(machine).check_output(f"systemctl kill --kill-whom=main --signal={signal} {unit}")


def journal(machine, unit, since_seconds=0, boot=0):
    """`since_seconds` is on the calendar's clock, which all machines share."""
    options = f"--unit={unit} --boot={boot} --since=@{since_seconds:.3f} --output=cat"
    return host(machine).check_output(f"journalctl {options}")


class Rack:
    def __init__(self, ups):
        self.plain_site = load_site([str(CHECKOUT / ".lab")])
        group = Group(
            budget_watts=BUDGET_WATTS,
            emergency_budget_watts=BATTERY_WATTS,
            restart_stagger_seconds=1,
            ups=ups,
        )
        self.site = self.plain_site.model_copy(update={"groups": {"rack1": group}})
        self.sampler = Sampler(self.site, NODES)

    def load_site(self, site=None):
        text = (site or self.site).model_dump_json()
        host("control").check_output("printf %%s %s | rackwright-controller load-site", text)

    def status(self):
        return json.loads(host("control").check_output("rackwright-controller members"))

    def hold_to(self, budget_watts):
        """From now on the sampler judges the group by this budget."""
        self.sampler.site = self.site.model_copy(
            update={"groups": {"rack1": Group(budget_watts=budget_watts)}}
        )

    def borrows(self, node):
        return max(self.sampler.now.get(node, [0])) > SHARE_WATTS

    def lends(self, node):
        return min(self.sampler.now.get(node, [SHARE_WATTS])) < SHARE_WATTS

    def is_at_share(self, *nodes):
        return all(self.sampler.now.get(node) == [SHARE_WATTS] * 4 for node in nodes)

    def is_lending(self):
        """So much that the group is over its budget if a borrower stays up while the lenders return."""
        at_full_power = all(self.sampler.now.get(node) == [450] * 4 for node in BORROWERS)
        return at_full_power and all(map(self.lends, LENDERS))

    def start_lending(self):
        for node in NODES:
            lifecycle.switch_load(node, on=node in BORROWERS)
        self.wait_until(self.is_lending)

    def wait_until(self, condition, seconds=90):
        try:
            return eventually(condition, seconds, pause_seconds=0.1)
        except AssertionError as error:
            raise AssertionError(f"it never happened; the limits are {self.sampler.now}") from error

    def lose_register(self):
        """The controller comes back with no register, and is given the site as site.yml would."""
        host("control").check_output(
            "systemctl kill --signal=KILL rackwright-controller; systemctl stop rackwright-controller"
            " && rm /var/lib/rackwright-controller/register.sqlite* && systemctl start rackwright-controller"
        )
        assert self.status()["nodes"] == {}
        self.load_site()
        eventually(lambda: all(node["online"] for node in self.status()["nodes"].values()), pause_seconds=1)

    def enroll(self):
        control = host("control")
        for name in map(layout.host_name, NODES):
            control.check_output(f"rackwright-controller clearance {name} --wait 60")
            control.check_output(f"rackwright-controller enroll {name} --verdict pass")
