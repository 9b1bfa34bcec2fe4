---
- name: Target | An upgrade knows the inventory's driver
  ansible.builtin.set_fact:
    nvidia_driver_target:
      nvidia_driver_version: "{{ nvidia_driver_version }}"
      nvidia_driver_packages: "{{ nvidia_driver_packages }}"
      nvidia_driver_files: "{{ {nvidia_driver_pin_path: nvidia_driver_pin} }}"
