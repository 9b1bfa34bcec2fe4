---
# Moves nodes in service to the driver, kernel and toolkit that the inventory names. See docs/reference/upgrades.md.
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

- name: Plan each node's change, and store its way back
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: prepare
        site_steps:
          - {role: rackwright.fleet.site, tasks: preflight}
          - {role: rackwright.fleet.nvidia_driver, tasks: target}
          - {role: rackwright.fleet.system, tasks: target}
          - {role: rackwright.fleet.container_toolkit, tasks: target}
          - {role: rackwright.fleet.upgrade, tasks: prepare}

- name: Show the plan, and reach the controller
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: start
        site_steps:
          - {role: rackwright.fleet.upgrade, tasks: plan}
          - {role: rackwright.fleet.power_controller}

- name: Upgrade one canary, then batches
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: upgrade
        site_steps:
          - {role: rackwright.fleet.upgrade}

- name: Roll back the nodes that failed
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: rollback
        site_stage_despite: [upgrade]
        site_steps:
          - {role: rackwright.fleet.upgrade, tasks: rollback}

- name: Sum up
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: The control host listens no longer than it must
      ansible.builtin.import_role:
        name: rackwright.fleet.qualify
        tasks_from: stop_server

    - name: The run is summed up
      ansible.builtin.import_role:
        name: rackwright.fleet.upgrade
        tasks_from: summary
