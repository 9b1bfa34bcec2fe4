"""Which nodes --limit leaves."""

from collections.abc import Sequence

from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager, split_host_pattern
from ansible.parsing.dataloader import DataLoader

from qual.errors import InputError
from rackwright.site.inventory import Inventory
from rackwright.words import listing


def limited_nodes(inventory: Inventory, nodes: Sequence[str], limit: str | None) -> list[str]:
    """By Ansible's own rules, except that a pattern which matches nothing is an error."""
    manager = InventoryManager(DataLoader(), parse=False)
    for group, hosts in inventory.groups.items():
        manager.add_group(group)
        for host in hosts:
            manager.add_host(host, group)
    if not nodes:
        raise InputError("Every node of the inventory is retired. Add one, or reinstate one.")
    if limit is None:
        return list(nodes)
    try:
        for pattern in (each.lstrip("!&") for each in split_host_pattern(limit)):
            if not pattern or not (pattern.startswith("@") or manager.get_hosts(pattern)):
                raise InputError(f"--limit: {pattern!r} matches no host. Nodes: {listing(nodes)}.")
        manager.subset(limit)
        chosen = {host.name for host in manager.get_hosts("all")}
    except (AnsibleError, IndexError) as error:
        raise InputError(f"--limit: {str(error).rstrip('.')}. Write it as for ansible-playbook.") from None
    if not (limit.strip(" ,") and chosen.intersection(nodes)):
        raise InputError(
            f"--limit: {limit!r} leaves no GPU node that is not retired. Nodes: {listing(nodes)}."
        )
    return [name for name in nodes if name in chosen]
