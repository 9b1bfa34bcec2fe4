---
argument_specs:
  main:
    short_description: Packages, wheels and images from a [bundle](offline.md), for a site without internet
    options:
      bundle_dir:
        type: str
        description: The bundle's folder, on the machine that runs Ansible. Without it, machines use their own sources.
      bundle_port:
        type: int
        description: The TCP port on which the control host serves the bundle to the nodes.
      bundle_platform:
        type: str
        description: For collecting. What the host runs, `ubuntu-24.04` or `debian-13`.
      bundle_architecture:
        type: str
        description: For collecting. The host's architecture, `x86_64` or `aarch64`.
      bundle_system_repositories:
        type: list
        elements: dict
        description: >-
          For collecting. The distribution's archives, each with a `url` as `URL SUITE COMPONENTS` and a `key` as a
          file or URL. If empty, the mirrors that the collecting machine's apt uses.
      bundle_extra_packages:
        type: list
        elements: str
        description: For collecting. More packages to carry, as names or NAME=VERSION. No role installs them.
      bundle_dpkg_status:
        type: str
        description: For collecting. A copy of a newly installed node's `/var/lib/dpkg/status`. What it has is left out.
