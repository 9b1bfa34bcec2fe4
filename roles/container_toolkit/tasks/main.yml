---
- name: Install
  ansible.builtin.include_tasks: install.yml
  when: site_node | rackwright.fleet.missing_packages(container_toolkit_packages) | length > 0

- name: The toolkit is held
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
    tasks_from: hold
  vars:
    packages_to_hold: "{{ site_node | rackwright.fleet.unheld_packages(container_toolkit_names) }}"
  when: packages_to_hold | length > 0

- name: CDI
  ansible.builtin.import_tasks: cdi.yml
