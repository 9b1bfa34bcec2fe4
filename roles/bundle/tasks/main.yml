---
- name: The machines use the bundle while one is set, and their own sources afterwards
  ansible.builtin.include_tasks: "{{ 'offline.yml' if bundle_dir else 'online.yml' }}"
  when: bundle_dir | default('', true) | length > 0 or site_node.apt_sources | select('contains', bundle_home) | length > 0
