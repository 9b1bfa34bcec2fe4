---
argument_specs:
  main:
    short_description: Let retired nodes, or new machines under their names, join the site again
    options:
      reinstate_nodes:
        type: list
        elements: str
        description: The nodes, by their full names. Give it for one run, as `-e reinstate_nodes=NODE,NODE`.
