"""`rackwright bundle`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qual.progress import progress
from rackwright.cli.options import InventoryOption, JsonOption

if TYPE_CHECKING:
    from rackwright.bundle.manifest import Manifest


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier bundle to resume or update.")
    ],
    verify: Annotated[
        bool, typer.Option("--verify", help="Only check every file of a bundle. Needs no network.")
    ] = False,
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Collect what a site without internet needs.

    That is packages, wheels and images. It needs apt and skopeo, but no root and no node.
    At the site, set bundle_dir to the folder.

    Example: rackwright bundle ~/rack-bundle -i inventory
    """
    from rackwright.bundle.manifest import read_manifest
    from rackwright.bundle.verify import damage_text, faults_in, fingerprint

    folder = folder.expanduser().absolute()
    faults: dict[str, str] = {}
    warnings: list[str] = []
    if verify:
        manifest = read_manifest(folder)
        with progress(f"Checking {len(manifest.files):,} files"):
            faults = faults_in(folder, manifest)
    else:
        manifest, warnings = _collect(folder, inventory or [])
    summary = _summary(manifest) | {"folder": str(folder), "sha256": fingerprint(folder)}
    summary |= {"faults": faults, "warnings": warnings}
    if as_json:
        print(json.dumps(summary, indent=2))
    elif faults:
        print(damage_text(folder, faults))
    else:
        _show(summary)
        print("Every file is sound." if verify else "At the site, set bundle_dir to this folder.")
    raise typer.Exit(1 if faults else 0)


def _collect(folder: Path, sources: list[str]) -> tuple["Manifest", list[str]]:
    from rackwright.bundle.collect import collect, orders_for
    from rackwright.bundle.tools import require_tools
    from rackwright.role_variables import load_our_filters
    from rackwright.site.inventory import load_site_and_inventory
    from rackwright.site.variables import node_from_variables

    require_tools()
    load_our_filters()
    site, inventory = load_site_and_inventory(sources)
    with progress("Working out what each host needs") as say:
        manifest = collect(folder, orders_for(site, inventory.hostvars), say)
    replicas = [
        each for name in site.nodes for each in node_from_variables(inventory.hostvars, name).replicas
    ]
    return manifest, [
        f"The weights of {source} are not in the bundle. Carry them too, and give their path on the NAS or "
        "the nodes as the model's source."
        for source in sorted({each.model.source for each in replicas if each.model.source_kind == "hub"})
    ]


def _summary(manifest: "Manifest") -> dict[str, Any]:
    return {
        "format": 1,
        "release": manifest.release,
        "collected_on": str(manifest.collected_on),
        "size_bytes": sum(file.size_bytes for file in manifest.files.values()),
        "stocks": {
            kind: {"packages": len(stock.packages), "wheels": len(stock.wheels), "images": list(stock.images)}
            for kind, stock in manifest.stocks.items()
        },
    }


def _show(summary: dict[str, Any]) -> None:
    print(
        f"{summary['folder']}: {summary['size_bytes'] / 1e9:.2f} GB, "
        f"collected on {summary['collected_on']} by Rackwright {summary['release']}"
    )
    for kind, stock in summary["stocks"].items():
        print(
            f"  {kind}: {stock['packages']} packages, {stock['wheels']} wheels, {len(stock['images'])} images"
        )
    print(f"  SHA-256 of its manifest: {summary['sha256']}")
    for warning in summary["warnings"]:
        print(f"Warning: {warning}")
