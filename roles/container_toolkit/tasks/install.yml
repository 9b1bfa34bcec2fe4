---
- name: Install | A working toolkit is not replaced under running models
  ansible.builtin.assert:
    that: not container_toolkit_obstacle
    fail_msg: "{{ container_toolkit_obstacle }}"
    quiet: true
  vars:
    container_toolkit_obstacle: "{{ site_node | rackwright.fleet.toolkit_obstacle(container_toolkit_version | string) }}"

- name: Install | Repository
  ansible.builtin.import_tasks: repository.yml

- name: Install | The toolkit is installed
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: "{{ container_toolkit_packages }}"

- name: Install | The node's new state is known
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe
