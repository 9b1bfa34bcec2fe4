---
- name: Turn | What has become of the node since the plan is seen
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe

- name: Turn | The node has a journal, and its figures are kept
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: begin

- name: Turn | It runs the new versions, and is qualified
  ansible.builtin.import_tasks: move.yml

- name: Turn | It is as fast as before
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: compare

- name: Turn | It is in service
  ansible.builtin.import_tasks: return.yml

- name: Turn | It is over
  ansible.builtin.meta: end_host
