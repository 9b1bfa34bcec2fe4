---
system_kernel_plan: >-
  {{ site_node | rackwright.fleet.kernel_plan(
       system_kernel_line | string, system_kernel_packages, nvidia_driver_adopted | default(true), system_kernel_version) }}
system_kernel_name: "{{ system_kernel_version | rackwright.fleet.named_kernel }}"
system_kernel_is_chosen: "{{ (system_kernel_name or system_kernel_line | string) | length > 0 }}"
system_kernel_pin_path: /etc/apt/preferences.d/rackwright-kernel.pref
system_kernel_pin: "{{ lookup('ansible.builtin.file', 'kernel.pref', rstrip=false) }}"
system_grub_path: /etc/default/grub.d/90-rackwright-kernel.cfg
system_grub_choice: "{{ lookup('ansible.builtin.template', 'named_kernel.cfg.j2' if system_kernel_name else 'grub.cfg.j2') }}"

# The first of these that the node has is kept. With none, it gets the last.
system_time_units:
  chrony: chrony.service
  ntpsec: ntpsec.service
  systemd-timesyncd: systemd-timesyncd.service
system_time_package: >-
  {{ site_node | rackwright.fleet.installed_packages(system_time_units) | first | default('systemd-timesyncd') }}
system_nouveau_block: /etc/modprobe.d/rackwright-nouveau.conf
