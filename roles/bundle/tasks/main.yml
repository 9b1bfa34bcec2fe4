---
- name: The machines use the bundle while one is set, and their own sources afterwards
  ansible.builtin.include_tasks: "{{ 'online.yml' if not bundle_dir else 'refused.yml' if bundle_refusal else 'offline.yml' }}"
  when: bundle_dir | default('', true) | length > 0 or site_node.apt_sources | select('contains', bundle_home) | length > 0
