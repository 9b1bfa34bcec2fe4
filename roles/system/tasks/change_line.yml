---
- name: Change line | The node boots the line
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: reboot
  vars:
    site_reboot_reason: run kernel {{ system_kernel_name or system_kernel_line }}

- name: Change line | The node runs the line
  ansible.builtin.assert:
    that: system_kernel_plan.runs_line
    fail_msg: >-
      After a reboot it still runs kernel {{ site_node.running_kernel }}.
      Make a {{ system_kernel_name or system_kernel_line }} kernel the boot loader's default.
    quiet: true

- name: Change line | The other line's headers are gone
  ansible.builtin.include_tasks: kernel_packages.yml
