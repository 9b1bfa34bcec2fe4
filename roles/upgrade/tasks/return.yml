---
- name: Return | The node is enrolled
  ansible.builtin.include_role:
    name: rackwright.fleet.enrollment

- name: Return | What the drain stopped runs again
  ansible.builtin.import_role:
    name: rackwright.fleet.drain
    tasks_from: undo

- name: Return | Its models answer
  ansible.builtin.assert:
    that: drain_undone.restored
    fail_msg: "{{ drain_undone.detail }}"
    quiet: true

- name: Return | The journal is closed
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: finish
