---
- name: Stock | Apt is ready and knows the repositories, and qualification has its tools
  ansible.builtin.include_role:
    name: rackwright.fleet.{{ upgrade_source.role }}
    tasks_from: "{{ upgrade_source.tasks }}"
  loop:
    - {role: bundle, tasks: preflight, needed: true}
    - {role: bundle, tasks: main, needed: true}
    - {role: packages, tasks: repair, needed: true}
    - {role: qualify, tasks: tools, needed: true}  # now, since a rollback may have no repository
    - {role: nvidia_driver, tasks: repository, needed: "{{ upgrade_progress.request.driver_packages | length > 0 }}"}
    - {role: container_toolkit, tasks: repository, needed: "{{ upgrade_progress.request.hold | length > 0 }}"}
  loop_control:
    loop_var: upgrade_source
    label: "{{ upgrade_source.role }}"
  when: upgrade_source.needed

- name: Stock | The change is planned, and the packages for both ways are on the node
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: prepare
