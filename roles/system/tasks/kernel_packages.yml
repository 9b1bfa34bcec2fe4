---
# The holds are for a driver that has prebuilt modules, with which the kernel must stand still.
- name: Kernel packages | The line's are installed, and those that follow another line are gone
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: "{{ system_kernel_plan.install }}"
    packages_unwanted: "{{ system_kernel_plan.remove }}"
    packages_held: "{{ system_kernel_plan.hold }}"

- name: Kernel packages | The node's new state is known
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe
