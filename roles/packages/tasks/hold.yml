---
# Takes packages_to_hold.
- name: Hold | Upgrades leave the packages alone
  rackwright.fleet.packages:
    hold: "{{ packages_to_hold }}"
    repair: false
    for_upgrade: "{{ packages_for_upgrade | default(false) }}"
    wait_seconds: "{{ packages_lock_wait_seconds }}"
  when: packages_to_hold | length > 0
