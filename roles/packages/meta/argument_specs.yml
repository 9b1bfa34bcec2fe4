---
argument_specs:
  main:
    short_description: Installs packages for the other roles
    options:
      packages_wanted:
        type: list
        elements: str
        required: true
        description: Names, or NAME=VERSION.
      packages_unwanted:
        type: list
        elements: str
        description: Names to remove after the install.
      packages_held:
        type: list
        elements: str
        description: Names to hold at the end.
      packages_lock_wait_seconds:
        type: int
        description: How long a step waits for someone else's apt or dpkg, before it fails and names that process.
      packages_machine:
        type: dict
        description: The state of the machine that the tasks are delegated to, if they are.
      packages_stay_off:
        type: bool
        description: Whether to keep the service that is named after each package from starting by itself.
      packages_units_off:
        type: list
        elements: str
        description: Other units that the install must not enable.
      packages_only_add:
        type: bool
        description: Whether to refuse an install that would remove anything, or bring any part of a driver.
      packages_repair:
        type: bool
        description: Whether a half-finished install is repaired first. By default it is.
      packages_for_upgrade:
        type: bool
        description: Whether `upgrade.yml` asks. While that is under way, nothing else may change packages.
  repository:
    short_description: Adds an apt repository for the other roles
    options:
      packages_repository:
        type: dict
        required: true
        description: >-
          Its `name`, its `url`, and the `key` URL of its armored signing key.
          Unless the repository is flat, suite and components follow the URL, as in sources.list.
