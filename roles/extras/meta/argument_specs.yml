---
argument_specs:
  main:
    short_description: Runs the roles accounts, nas_mounts and cuda_toolkit as one stage
    options: {}
