---
- name: Target | An upgrade knows the inventory's toolkit
  ansible.builtin.set_fact:
    container_toolkit_target:
      container_toolkit_version: "{{ container_toolkit_version }}"
      container_toolkit_names: "{{ container_toolkit_names }}"
