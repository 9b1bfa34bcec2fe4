---
site_platforms:
  ubuntu-24.04:
    kernel_line: "6.8"
    kernel_packages: [linux-generic]
    docker_packages: [docker.io]
    cuda_repository: ubuntu2404
    cuda_key: 3bf863cc.pub
  debian-13:
    kernel_line: ""
    kernel_packages: ["linux-headers-{{ site_architecture.debian }}"]
    docker_packages: [docker.io, docker-cli]
    cuda_repository: debian13
    cuda_key: 8793F200.pub

site_architectures:
  x86_64: {debian: amd64, nvidia: x86_64}
  aarch64: {debian: arm64, nvidia: sbsa}

site_platform: "{{ site_platforms[site_node.platform] }}"
site_architecture: "{{ site_architectures[site_node.architecture] }}"
site_share: "{{ site_plan.nodes[inventory_hostname] if site_plan is defined else site_standalone_share }}"
site_standalone_share: {profile: {gpu_count: "{{ site_node.gpus | length }}"}, disabled_gpus: [], group: GROUP}
site_all_workload_units: "{{ site_workload_units | rackwright.fleet.workload_units(site_share.profile.gpu_count) }}"

# No longer than the tasks between an observation and its use take anyway.
site_observation_lasts_seconds: 20

site_disturb_names: "{{ site_disturb | replace(',', ' ') | split if site_disturb is string else site_disturb }}"
site_may_disturb_gpus: "{{ inventory_hostname in site_disturb_names or not site_node.gpus_in_use }}"
# A reboot, or a restart of Docker, also ends containers that use no GPU.
site_may_disturb_containers: >-
  {{ inventory_hostname in site_disturb_names or not (site_node.gpus_in_use or site_node.foreign_containers) }}
site_others_work: "{{ site_node | rackwright.fleet.others_work(inventory_hostname) }}"
