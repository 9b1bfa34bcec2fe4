"""What keeps a node on one version of the container toolkit."""

from rackwright.provision.state import NodeState


def toolkit_obstacle(node: NodeState, version: str) -> str:
    """Why site.yml leaves the node's toolkit as it is. Empty if it may install this one."""
    present = node.packages.get("nvidia-container-toolkit")
    if not node.keeps_its_driver or present is None or present.version == version:
        return ""
    return (
        f"It has container toolkit {present.version}, not {version}, and site.yml never replaces the toolkit "
        "of a node in service. Run playbooks/upgrade.yml, "
        f"or set container_toolkit_version to {present.version} for this node."
    )
