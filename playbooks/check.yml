---
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: Check the inventory
  hosts: all
  gather_facts: false
  tasks:
    - name: The inventory is valid and the wiring can carry it
      ansible.builtin.import_role:
        name: rackwright.fleet.site
        tasks_from: check

- name: Check the nodes, and change nothing
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: check
        site_steps:
          - {role: rackwright.fleet.site, tasks: preflight}
          - {role: rackwright.fleet.power_controller, tasks: preflight}
          - {role: rackwright.fleet.nvidia_driver, tasks: preflight}
          - {role: rackwright.fleet.system, tasks: preflight}
          - {role: rackwright.fleet.bundle, tasks: preflight}
          - {role: rackwright.fleet.serving, tasks: preflight}
          - {role: rackwright.fleet.gateway, tasks: preflight}
          - {role: rackwright.fleet.monitoring, tasks: preflight}
          - {role: rackwright.fleet.extras, tasks: preflight}
