---
- name: Standalone | The node's state is known, and its system is supported
  ansible.builtin.import_tasks: supported.yml

- name: Standalone | A busy node is left alone
  ansible.builtin.import_tasks: defer_if_busy.yml
