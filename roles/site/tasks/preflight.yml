---
- name: Preflight | The node's state is known, and its system is supported
  ansible.builtin.import_tasks: supported.yml

- name: Preflight | The workloads' units have valid names
  ansible.builtin.assert:
    that: site_workload_units | rackwright.fleet.workload_units is sequence
    quiet: true

- name: Preflight | These limits will change
  ansible.builtin.debug:
    msg: "{{ site_limit_changes }}"
  vars:
    site_limit_changes: "{{ site_node | rackwright.fleet.limit_changes(site_share) }}"
  when: site_limit_changes | length > 0
