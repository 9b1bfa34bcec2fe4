---
- name: A node that stopped before it had a driver has no card to limit
  ansible.builtin.meta: end_host
  when: site_setbacks | length > 0 and not site_node.gpus

- name: A node that stopped early has persistence too, or its limits would not last
  ansible.builtin.include_role:
    name: rackwright.fleet.nvidia_driver
    tasks_from: persistence
  when: site_setbacks | length > 0

- name: The node has Rackwright's programs
  ansible.builtin.import_role:
    name: rackwright.fleet.node_runtime
  vars:
    node_runtime_machine: "{{ site_node }}"
    node_runtime_host: "{{ inventory_hostname }}"

- name: Configure
  ansible.builtin.import_tasks: configure.yml

- name: Certificate
  ansible.builtin.import_tasks: certificate.yml
  when: not ansible_check_mode

- name: Run
  ansible.builtin.import_tasks: run.yml

- name: Workloads
  ansible.builtin.include_tasks: workloads.yml
  when: (power_agent_foreign_units + site_node.gated_units) | length > 0

- name: Confirm
  ansible.builtin.import_tasks: confirm.yml
  when: not ansible_check_mode

- name: Check mode tells of a stop too
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: defer_if_stopped
  when: ansible_check_mode
