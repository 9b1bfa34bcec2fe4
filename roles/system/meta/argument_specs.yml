---
argument_specs:
  main:
    short_description: Kernel, automatic upgrades and time
    options:
      system_kernel_line:
        type: str
        description: The kernel line to stay on, in quotes. It is `"6.8"` on Ubuntu; on Debian, which has one line, it is empty.
      system_kernel_packages:
        type: list
        elements: str
        description: The meta packages that bring that line's kernels and headers. On Ubuntu, `linux-generic`.
      system_kernel_version:
        type: str
        description: >-
          Empty for any kernel of the line. With `newest`, upgrade.yml takes the line's latest fixes.
          A kernel as `uname -r` prints it overrides the line and its meta packages.
