---
- name: Ready | Nobody else installs, and no install is half finished
  rackwright.fleet.packages:
    repair: "{{ packages_repair | default(true) }}"
    for_upgrade: "{{ packages_for_upgrade | default(false) }}"
    wait_seconds: "{{ packages_lock_wait_seconds }}"
    spare: "{{ packages_spare }}"
