---
system_kernel_plan: >-
  {{ site_node | rackwright.fleet.kernel_plan(
       system_kernel_line | string, system_kernel_packages, nvidia_driver_adopted | default(true)) }}

# The first of these that the node has is kept. With none, it gets the last.
system_time_units:
  chrony: chrony.service
  ntpsec: ntpsec.service
  systemd-timesyncd: systemd-timesyncd.service
system_time_package: >-
  {{ site_node | rackwright.fleet.installed_packages(system_time_units) | first | default('systemd-timesyncd') }}
system_nouveau_block: /etc/modprobe.d/rackwright-nouveau.conf
