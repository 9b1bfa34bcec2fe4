---
- name: A toolkit that is there is on PATH
  rackwright.fleet.cuda_toolkit:
    settings:
      cuda_toolkit_version: "{{ cuda_toolkit_version }}"
  register: cuda_toolkit_found

- name: Install
  ansible.builtin.include_tasks: install.yml
  when: cuda_toolkit_found.needs_install
