---
- name: Load | The kernel that boots next has the module
  ansible.builtin.include_tasks: build.yml
  when: nvidia_driver_plan.build_for_next_kernel and not ansible_check_mode

- name: Load | The node would not boot without its driver
  ansible.builtin.assert:
    that: site_node.next_kernel_driver == nvidia_driver_version
    fail_msg: >-
      Kernel {{ site_node.next_kernel }}, which boots next, has no module of driver {{ nvidia_driver_version }},
      so the node was not rebooted. See `dkms status` and /var/lib/dkms/nvidia/*/build/make.log.
    quiet: true
  when: not ansible_check_mode

- name: Load | The node would be rebooted
  ansible.builtin.debug:
    msg: to load driver {{ nvidia_driver_version }}
  changed_when: true
  when: nvidia_driver_plan.reboot and ansible_check_mode

- name: Load | The node has booted with the driver
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: reboot
  vars:
    site_reboot_reason: load driver {{ nvidia_driver_version }}
  when: nvidia_driver_plan.reboot and not ansible_check_mode

# A package's version proves nothing: Ubuntu's 590 packages now install 595.
- name: Load | The loaded module, the one on disk and nvidia-smi agree
  ansible.builtin.assert:
    that: not nvidia_driver_plan.faults
    fail_msg: >-
      Driver {{ nvidia_driver_version }} is installed, but {{ nvidia_driver_plan.faults | join(', and ') }}.
      See `journalctl --dmesg --grep NVRM` on the node.
    quiet: true
  when: not ansible_check_mode
