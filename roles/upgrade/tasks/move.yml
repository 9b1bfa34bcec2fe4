---
# Brings the node to the side that its journal names: the same work for an upgrade and for its rollback.
- name: Move | The node is drained
  ansible.builtin.import_tasks: drain.yml

- name: Move | Its packages, pins and holds are in place
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: apply

- name: Move | It has booted with them
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: "{{ 'reboot' if upgrade_progress.reboot_now else 'observe' }}"
  vars:
    site_reboot_reason: "{{ 'roll back' if upgrade_goes_back else 'finish its upgrade' }}"

- name: Move | Work that the boot started is drained too
  ansible.builtin.include_tasks: drain.yml
  when: site_node.gpus_in_use

- name: Move | It runs them
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: confirm

- name: Move | The agent and the qualification know which driver to expect, and the summary where reports go
  ansible.builtin.set_fact:
    nvidia_driver_wanted: "{{ upgrade_progress.driver }}"  # noqa: var-naming[no-role-prefix]
    upgrade_reports_dir: "{{ site_reports_dir }}"

- name: Move | Its cards are persistent, in containers' reach, limited and qualified
  ansible.builtin.include_role:
    name: rackwright.fleet.{{ upgrade_part.role }}
    tasks_from: "{{ upgrade_part.tasks | default('main') }}"
  loop:
    - {role: nvidia_driver, tasks: persistence}
    - {role: container_toolkit, tasks: cdi}
    - {role: dcgm_exporter}
    - {role: power_agent}
    - {role: qualify}
  loop_control:
    loop_var: upgrade_part
    label: "{{ upgrade_part.role }}"
  vars:
    packages_for_upgrade: true
    qualify_again: "{{ upgrade_progress.must_qualify }}"
