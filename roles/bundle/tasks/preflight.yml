---
- name: Preflight | A bundle is checked
  ansible.builtin.include_tasks: check.yml
  when: bundle_dir | default('', true) | length > 0
