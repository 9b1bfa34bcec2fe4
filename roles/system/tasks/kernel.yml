---
- name: Kernel | Apt installs no kernel of a rolling line, and GRUB prefers ours
  rackwright.fleet.files:
    files:
      - path: /etc/apt/preferences.d/rackwright-kernel.pref
        content: "{{ lookup('ansible.builtin.file', 'kernel.pref', rstrip=false) }}"
      - path: /etc/default/grub.d/90-rackwright-kernel.cfg
        content: "{{ lookup('ansible.builtin.template', 'grub.cfg.j2') }}"
        validate: [sh, -n, "%s"]
  register: system_line_settings
  when: system_kernel_line | string | length > 0

- name: Kernel | The line's kernel and headers are installed
  ansible.builtin.include_tasks: kernel_packages.yml
  when: (system_kernel_plan.install + system_kernel_plan.remove + system_kernel_plan.hold) | length > 0

- name: Kernel | The line's newest kernel is the one that boots
  ansible.builtin.command: update-grub
  changed_when: true
  when: system_line_settings is changed or not system_kernel_plan.boots_line

- name: Kernel | A node on another line moves over
  ansible.builtin.include_tasks: change_line.yml
  when: not system_kernel_plan.runs_line and not ansible_check_mode
