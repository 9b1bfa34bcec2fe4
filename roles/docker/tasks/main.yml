---
- name: Docker is installed
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: "{{ site_platform.docker_packages }}"
  when:
    - site_node | rackwright.fleet.missing_packages(['docker-ce']) | length > 0
    - site_node | rackwright.fleet.missing_packages(site_platform.docker_packages) | length > 0

- name: Configure
  ansible.builtin.import_tasks: configure.yml

- name: Run
  ansible.builtin.import_tasks: run.yml
