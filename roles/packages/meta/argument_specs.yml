---
argument_specs:
  main:
    short_description: Installs packages for the other roles, and repairs a half-finished install
    options:
      packages_lock_wait_seconds:
        type: int
        description: How long a step waits for someone else's apt or dpkg, before it fails and names that process.
  repository:
    short_description: Adds an apt repository for the other roles
    options:
      packages_repository:
        type: dict
        required: true
        description: >-
          Its `name`, its `url`, and the `key` URL of its armored signing key.
          Unless the repository is flat, suite and components follow the URL, as in sources.list.
