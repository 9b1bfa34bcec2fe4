---
- name: Preflight | The node's state is known
  ansible.builtin.import_tasks: observe.yml

- name: Preflight | The system is supported
  ansible.builtin.assert:
    that:
      - site_node.platform in site_platforms
      - site_node.architecture in site_architectures
    fail_msg: >-
      It runs {{ site_node.platform }} on {{ site_node.architecture }}, and nothing was changed.
      Install {{ site_platforms | join(' or ') }}, on {{ site_architectures | join(' or ') }}.
    quiet: true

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
