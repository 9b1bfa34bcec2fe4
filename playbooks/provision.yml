---
- name: Provision the power controller
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: controller
        site_steps:
          - {role: rackwright.fleet.bundle}
          - {role: rackwright.fleet.power_controller}

- name: Provision the nodes
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: provision
        site_steps:
          - {role: rackwright.fleet.site, tasks: defer_if_busy}
          - {role: rackwright.fleet.packages, tasks: repair}
          - {role: rackwright.fleet.system}
          - {role: rackwright.fleet.scratch_disk}
          - {role: rackwright.fleet.nvidia_driver}
          - {role: rackwright.fleet.docker}
          - {role: rackwright.fleet.container_toolkit}
          - {role: rackwright.fleet.serving}
          - {role: rackwright.fleet.dcgm_exporter}
