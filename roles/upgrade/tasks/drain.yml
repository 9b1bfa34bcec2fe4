---
- name: Drain | Our work has stopped, and other work has had its time
  ansible.builtin.import_role:
    name: rackwright.fleet.drain
  vars:
    drain_reason: an upgrade

- name: Drain | The node's new state is known
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe

# A reboot also ends containers that use no GPU.
- name: Drain | A node that is still busy is left alone
  ansible.builtin.include_tasks: busy.yml
  vars:
    upgrade_first_reboot_is_ahead: "{{ upgrade_progress.needs_reboot and upgrade_progress.phase == 'draining' }}"
  when: >-
    not drain_result.drained
    or not (site_may_disturb_containers if upgrade_first_reboot_is_ahead else site_may_disturb_gpus)
