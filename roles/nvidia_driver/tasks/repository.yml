---
- name: Repository | Apt knows NVIDIA's repository
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
    tasks_from: repository
  vars:
    packages_repository:
      name: cuda
      url: "{{ nvidia_driver_repository }}"
      key: "{{ nvidia_driver_repository_key }}"
