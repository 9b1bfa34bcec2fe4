---
- name: Preflight | Accounts, mounts and toolkit are checked, if any is set
  ansible.builtin.include_tasks: survey.yml
  when: >-
    accounts_users | default(none) is truthy or accounts_groups | default(none) is truthy
    or nas_mounts_shares | default(none) is truthy or cuda_toolkit_version | default(none) is truthy
