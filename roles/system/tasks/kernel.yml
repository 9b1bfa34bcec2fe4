---
- name: Kernel | Apt installs no kernel of a rolling line, and GRUB prefers ours
  rackwright.fleet.files:
    seen: "{{ site_node.own_files }}"
    files:
      - {path: "{{ system_kernel_pin_path }}", content: "{{ system_kernel_pin }}"}
      - {path: "{{ system_grub_path }}", content: "{{ system_grub_choice }}", validate: [sh, -n, "%s"]}
  register: system_line_settings
  when: system_kernel_is_chosen

- name: Kernel | The line's kernel and headers are installed
  ansible.builtin.include_tasks: kernel_packages.yml
  when: (system_kernel_plan.install + system_kernel_plan.remove + system_kernel_plan.hold) | length > 0

- name: Kernel | The named kernel, or else the line's newest, is the one that boots
  ansible.builtin.command: update-grub
  changed_when: true
  when: system_line_settings is changed or not system_kernel_plan.boots_line

- name: Kernel | A node on another line moves over
  ansible.builtin.include_tasks: change_line.yml
  when: not system_kernel_plan.runs_line and not ansible_check_mode
