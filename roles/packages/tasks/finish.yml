---
# Often it is only under way.
- name: Finish | Nobody else installs
  rackwright.fleet.packages:
    repair: false
    wait_seconds: "{{ packages_lock_wait_seconds }}"

- name: Finish | Work that started during the wait is seen
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe

- name: Finish | The install is repaired
  ansible.builtin.import_tasks: ready.yml

- name: Finish | A node that is busy, or in the middle of an upgrade, is left alone
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: stop
  vars:
    site_setback: {kind: deferred, detail: "{{ packages_repaired.msg }}"}
  when: packages_repaired.left_alone | default(false)

- name: Finish | The node's new state is known
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe
