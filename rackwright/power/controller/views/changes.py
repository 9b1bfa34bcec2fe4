"""What a new inventory would change."""

from collections.abc import Iterator

from rackwright.power.controller.fleet import Layout
from rackwright.site.summary import watts_text
from rackwright.words import listing


def describe_changes(before: Layout, after: Layout) -> Iterator[str]:
    """A sentence for each node whose safe share or disabled cards change, or that comes or goes."""
    for name, gpus in after.gpus.items():
        new = watts_text(after.safe_shares.of(gpus))
        because = f"because {after.safe_shares.reason(gpus)}"
        if name in after.departed and name not in before.departed and name in after.site.retired:
            yield f"{name}: is being retired, and keeps {new} until retire.yml has seen it off."
        elif name in after.departed and name not in before.departed:
            yield (
                f"{name}: has left the inventory, and keeps {new} until it is off and you run "
                f"`rackwright-controller forget {name}`."
            )
        elif name not in before.gpus:
            yield f"{name}: new, at {new}, {because}."
        elif (old := watts_text(before.safe_shares.of(before.gpus[name]))) != new:
            yield f"{name}: {old} to {new}, {because}."
        disabled = after.terms[name]["disabled_gpus"]
        if disabled != (before.terms[name]["disabled_gpus"] if name in before.gpus else ()):
            what = (
                f"GPU {listing(map(str, disabled))} disabled" if disabled else "no GPU is disabled any more"
            )
            yield f"{name}: {what}."
        if name in after.departed and after.departed[name] != before.whole_site.nodes[name]:
            yield f"{name}: a circuit or group that it was on is gone, so it is no longer counted there."
    for name in before.gpus:
        if name not in after.gpus:
            yield f"{name}: has left the inventory, and never held a share."
