---
argument_specs:
  main:
    short_description: Clear a node's GPUs of work, before an upgrade or its retirement
    options:
      drain_reason:
        type: str
        description: What the node is drained for. It is kept in `/var/lib/rackwright/drained`.
      drain_wait_seconds:
        type: int
        description: How long to wait for other people's work to end, once the models and listed workloads have stopped.
      drain_kill:
        type: list
        elements: str
        description: >-
          Nodes on which work that outlasts the wait is killed. Give it for one run, as `-e drain_kill=NODE,NODE`.
      drain_kill_grace_seconds:
        type: int
        description: The time between SIGTERM and SIGKILL, in which a job can save its state.
      drain_ready_seconds:
        type: int
        description: How long the replicas may take to answer again when a drain ends.
