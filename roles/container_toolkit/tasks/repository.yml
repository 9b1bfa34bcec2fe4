---
- name: Repository | Apt knows the toolkit's repository
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
    tasks_from: repository
  vars:
    packages_repository:
      name: container-toolkit
      url: "{{ container_toolkit_repository }}"
      key: "{{ container_toolkit_repository_key }}"
