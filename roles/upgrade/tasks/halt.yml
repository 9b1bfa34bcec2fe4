---
- name: Halt | A node whose turn does not come stays as it is
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: stop
  vars:
    site_setback: {kind: deferred, detail: "{{ upgrade_batch.halt }}"}
  when: upgrade_waits_its_turn and upgrade_batch.halt | length > 0
