---
argument_specs:
  # Every playbook begins with `check`. Under `main`, they would be validated again at each stage.
  check:
    short_description: Settings of the whole run
    options:
      site_allow_reboot:
        type: bool
        description: Whether a node that needs a reboot gets one. If not, it is deferred.
      site_disturb:
        type: list
        elements: str
        description: >-
          Nodes that may be restarted, changed and burnt although someone's work runs on them.
          Give it for one run, as `-e site_disturb=NODE,NODE`.
      site_workload_units:
        type: list
        elements: str
        description: >-
          Your own units that put work on a node's GPUs, by their full names. Like the models, they are stopped
          in an emergency, in maintenance, and when the node is tested again.
      site_reboot_timeout_seconds:
        type: int
        description: How long a node may take to come back from a reboot.
      site_reports_dir:
        type: path
        description: Where reports are collected, on the machine that runs Ansible. By default `reports/` beside `ansible.cfg`.
      site_host_root:
        type: path
        description: The folder under which a node's `/proc` and `/sys` are read.
