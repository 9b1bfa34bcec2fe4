---
- name: Cancel | What the drain stopped runs again
  ansible.builtin.import_role:
    name: rackwright.fleet.drain
    tasks_from: undo

- name: Cancel | The journal is closed
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: cancel
