---
- name: Time | A time service is installed
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: ["{{ system_time_package }}"]
  when: site_node | rackwright.fleet.missing_packages([system_time_package]) | length > 0

- name: Time | The clock is kept in sync
  rackwright.fleet.unit:
    name: "{{ system_time_units[system_time_package] }}"
