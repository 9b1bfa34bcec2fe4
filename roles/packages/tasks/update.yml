---
- name: Update | The package lists are fresh
  rackwright.fleet.packages:
    update: true
    repair: false
    wait_seconds: "{{ packages_lock_wait_seconds }}"
