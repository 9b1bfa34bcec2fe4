---
argument_specs:
  main:
    short_description: Accounts for researchers
    options:
      # Raw, since Ansible's own complaint could quote a private key.
      accounts_users:
        type: raw
        description: >-
          People by login name, each with `ssh_keys`, and optionally `uid`, `groups` and `sudo`.
          The group `docker` is as good as root. See [researchers.md](researchers.md).
      accounts_groups:
        type: raw
        description: Groups to make, each with its gid on the NAS, or with none.
