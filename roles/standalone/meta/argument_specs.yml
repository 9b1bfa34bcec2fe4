---
argument_specs:
  # Not under `main`, where site.yml would pay for validating nothing.
  about:
    short_description: Lets system, nvidia_driver, docker and container_toolkit run in a play of your own
    options: {}
