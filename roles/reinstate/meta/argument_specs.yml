---
argument_specs:
  main:
    short_description: Let retired nodes, or new machines under their names, join the site again
    options:
      reinstate_nodes:
        type: list
        elements: str
        description: The nodes, by their full names. Only `-e reinstate_nodes=NODE,NODE` counts, and no inventory.
      reinstate_erased:
        type: list
        elements: str
        description: Those of them that were retired dead, and whose system disk you have erased or replaced since; only with `-e`.
