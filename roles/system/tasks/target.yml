---
- name: Target | An upgrade knows the inventory's kernel
  ansible.builtin.set_fact:
    system_target:
      system_kernel_line: "{{ system_kernel_line }}"
      system_kernel_version: "{{ system_kernel_version }}"
      system_kernel_packages: "{{ system_kernel_packages }}"
      system_kernel_files: >-
        {{ {system_kernel_pin_path: system_kernel_pin, system_grub_path: system_grub_choice}
           if system_kernel_is_chosen else {system_grub_path: none} }}
