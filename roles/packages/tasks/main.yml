---
# Takes packages_wanted, and optionally the variables below: the module says what each does.
# Where the task is delegated, packages_machine is the state of that machine.
- name: Installed are {{ packages_wanted | join(', ') }}
  rackwright.fleet.packages:
    install: "{{ packages_wanted }}"
    remove: "{{ packages_unwanted | default([]) }}"
    hold: "{{ packages_held | default([]) }}"
    stay_off: "{{ packages_stay_off | default(false) }}"
    units_off: "{{ packages_units_off | default([]) }}"
    only_add: "{{ packages_only_add | default(false) }}"
    # A bundle is a partial archive, in which apt may see no other way out than to remove something.
    may_remove: "{{ not bundle_dir | default('', true) }}"
    for_upgrade: "{{ packages_for_upgrade | default(false) }}"
    wait_seconds: "{{ packages_lock_wait_seconds }}"
    spare: "{{ packages_spare }}"
  when: >-
    packages_unwanted | default([]) | length > 0 or packages_held | default([]) | length > 0
    or packages_state | rackwright.fleet.missing_packages(packages_wanted) | length > 0
