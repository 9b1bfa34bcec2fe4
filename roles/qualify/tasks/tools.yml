---
# The servers of fio and iperf3 come disabled.
- name: Tools | The CPU, the disks and the network can be tested too
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: "{{ qualify_packages }}"
    packages_units_off: [smartmontools.service]
