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
