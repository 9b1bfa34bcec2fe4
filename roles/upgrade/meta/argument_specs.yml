---
argument_specs:
  main:
    short_description: Upgrades of driver, kernel and toolkit, with playbooks/upgrade.yml
    options:
      upgrade_canary:
        type: str
        description: The node that goes first, alone. If empty, the first that is free and whose models have other replicas.
      upgrade_batch_size:
        type: raw
        description: How many nodes go at once after the canary, as a number or as a share of the whole inventory.
      upgrade_tolerance_percent:
        type: raw
        description: How much slower than before a node's median card may be. Any one card may lose twice that.
      upgrade_take_over:
        type: bool
        description: Go on although another machine's run holds the lock. Give it for one run, once that run is gone.
