---
argument_specs:
  main:
    short_description: Qualification. A node is tested until it passes, and again when its hardware, driver or profile changes
    options:
      qualify_level:
        type: str
        choices: [quick, standard, soak]
        description: The level of `qual run`.
      qualify_soak_hours:
        type: float
        description: The length of a run at level `soak`, up to a week.
      qualify_again:
        type: bool
        description: Test nodes that have passed, too. They stop serving meanwhile. Give it for one run, with `-e`.
      qualify_power_wait_seconds:
        type: raw
        description: >-
          How long a node waits for its turn at full power, before it burns at its share. `auto` is a minute,
          and the length of a test for each other node of its group that is tested too, up to two.
      qualify_scratch:
        type: str
        description: The folder on the node in which fio gets its temporary file. If empty, the profile's scratch path.
      qualify_network:
        type: bool
        description: Measure the network to the control host, which runs an iperf3 server while nodes are tested.
      qualify_network_port:
        type: int
        description: That server's TCP port. The same for all nodes.
      qualify_nccl:
        type: bool
        description: Test an NCCL all-reduce over all cards. Nodes then get NCCL's wheel too.
      qualify_environment:
        type: dict
        description: Settings of `qual run`, as its environment variables.
