---
# What each role installs, by that role's own variables. `rackwright.bundle.needs` evaluates the parts with those
# of all roles at hand, and adds bundle_roles, bundle_model_images, bundle_model_sources and bundle_has_slurm.
bundle_node_parts:
  - packages: "{{ system_kernel_plan.install + [system_time_package] }}"
    preferences: "{{ lookup('ansible.builtin.file', bundle_roles ~ '/system/files/kernel.pref') if system_kernel_line else '' }}"
  - when: "{{ not nvidia_driver_plan.installed }}"
    packages: "{{ nvidia_driver_packages }}"
    version: "{{ nvidia_driver_version }}"
    repository: {url: "{{ nvidia_driver_repository }}", key: "{{ nvidia_driver_repository_key }}"}
    preferences: "{{ lookup('ansible.builtin.template', bundle_roles ~ '/nvidia_driver/templates/driver.pref.j2') }}"
  - packages: "{{ nvidia_driver_plan.tools }}"
  - when: "{{ not site_node | rackwright.fleet.installed_packages(['docker-ce']) }}"
    packages: "{{ site_platform.docker_packages }}"
  - packages: "{{ container_toolkit_packages }}"
    repository: {url: "{{ container_toolkit_repository }}", key: "{{ container_toolkit_repository_key }}"}
  - images: "{{ bundle_model_images + [dcgm_exporter_image] }}"
  - when: "{{ 'nas' in bundle_model_sources }}"
    packages: "{{ serving_nas_packages }}"
  - packages: "{{ qualify_packages + front_packages }}"
  - when: "{{ monitoring_enabled | bool }}"
    packages: "{{ node_exporter_packages }}"
  - when: "{{ nas_mounts_shares is truthy }}"
    packages: "{{ nas_mounts_packages }}"
  - when: "{{ cuda_toolkit_version is truthy }}"
    packages: "{{ cuda_toolkit_packages }}"
    repository: {url: "{{ cuda_toolkit_repository }}", key: "{{ cuda_toolkit_repository_key }}"}
  - when: "{{ bundle_runs_jobs }}"
    packages: "{{ slurm_node_packages }}"

bundle_control_parts:
  - packages: "{{ front_packages }}"
  - when: "{{ qualify_network | bool }}"
    packages: "{{ qualify_server_packages }}"
  - when: "{{ monitoring_enabled | bool }}"
    packages: "{{ monitoring_packages + node_exporter_packages }}"
  - when: "{{ monitoring_enabled | bool and monitoring_grafana_enabled | bool }}"
    packages: "{{ grafana_packages }}"
    repository: {url: "{{ grafana_repository }}", key: "{{ grafana_repository_key }}"}
  - when: "{{ bundle_has_slurm }}"
    packages: "{{ slurm_control_packages }}"

bundle_runs_jobs: "{{ slurm_enabled | bool }}"

# Collected if the archive has it. upgrade.yml uses it to save a version that no bundle holds, for a rollback.
bundle_spare_packages: [dpkg-repack]
bundle_insecure_registries: "{{ docker_daemon_options['insecure-registries'] | default([]) }}"

# `archives` gives the suites by the label of their archive. `stock` is what the installer brings, as apt's patterns.
bundle_platforms:
  ubuntu-24.04:
    python: "3.12"
    kernel_parts: [linux-headers, linux-modules-extra]
    archives: {Ubuntu: [noble, noble-updates, noble-security]}
    components: main restricted universe
    keyring: /usr/share/keyrings/ubuntu-archive-keyring.gpg
    stock: [ubuntu-minimal, ubuntu-standard, ubuntu-server, ubuntu-server-minimal, openssh-server]
  debian-13:
    python: "3.13"
    kernel_parts: [linux-headers]
    archives: {Debian: [trixie, trixie-updates], Debian-Security: [trixie-security]}
    components: main contrib
    keyring: /usr/share/keyrings/debian-archive-keyring.gpg
    stock: ["?priority(required)", "?priority(important)", "?priority(standard)", openssh-server, python3]
bundle_distribution: "{{ bundle_platforms[site_node.platform] }}"

bundle_home: /var/lib/rackwright-bundle
bundle_unit: rackwright-bundle.service
bundle_address: "{{ power_controller_address | default(hostvars[site_plan.control].ansible_host) | default(site_plan.control) }}"
bundle_control_url: http://127.0.0.1:{{ bundle_port | int }}
bundle_url: >-
  {{ bundle_control_url if inventory_hostname == site_plan.control
     else 'http://%s:%d' | format('[' ~ bundle_address ~ ']' if ':' in bundle_address else bundle_address, bundle_port | int) }}
