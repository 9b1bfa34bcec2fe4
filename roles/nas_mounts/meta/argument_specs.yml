---
argument_specs:
  main:
    short_description: Folders of a NAS, mounted over NFS
    options:
      nas_mounts_shares:
        type: raw
        description: >-
          Mount points, each with `HOST:/PATH`, or with `source`, `read_only` and `options`.
          See [researchers.md](researchers.md#nas-mounts).
