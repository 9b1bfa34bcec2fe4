---
argument_specs:
  main:
    short_description: Take nodes out of the site for good
    options:
      retire_nodes:
        type: list
        elements: str
        description: The nodes to retire, by their full names. Only `-e retire_nodes=NODE,NODE` counts, and no inventory.
      retire_confirmed_off:
        type: list
        elements: str
        description: Those of them that are dead, and that you have unplugged; only with `-e`. One that shows any sign of life is refused.
      retire_shutdown_seconds:
        type: int
        description: How long a node may still draw power after its network has fallen silent. Its watts are returned after that.
