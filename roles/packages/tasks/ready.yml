---
# By itself, for a machine that is not the play's node and so cannot be deferred. An install that needs the repair says so.
- name: Ready | A half-finished install is repaired, unless that could disturb someone
  rackwright.fleet.packages:
    wait_seconds: "{{ packages_lock_wait_seconds }}"
    spare: "{{ packages_spare }}"
  register: packages_repaired
  failed_when: packages_repaired is failed and not packages_repaired.left_alone | default(false)
