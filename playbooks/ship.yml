---
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: Check the inventory, and which nodes are named
  hosts: all
  gather_facts: false
  tasks:
    - name: The inventory is valid and the wiring can carry it
      ansible.builtin.import_role:
        name: rackwright.fleet.site
        tasks_from: check
      vars:
        site_needs_control: false

    - name: The nodes are named for this run
      ansible.builtin.import_role:
        name: rackwright.fleet.ship
        tasks_from: names
      vars:
        ship_group: ship_named_nodes

- name: Check the nodes, and change nothing
  hosts: ship_named_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: check
        site_steps:
          - {role: rackwright.fleet.site, tasks: preflight}
          - {role: rackwright.fleet.ship}
          - {role: rackwright.fleet.bundle, tasks: preflight}
          - {role: rackwright.fleet.nvidia_driver, tasks: preflight}
          - {role: rackwright.fleet.system, tasks: preflight}

- name: Make room on the wiring
  hosts: ship_named_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: room
        site_steps:
          - {role: rackwright.fleet.ship, tasks: controller}
          - {role: rackwright.fleet.ship, tasks: room}

- name: Provision the nodes
  hosts: ship_named_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: provision
        site_steps:
          - {role: rackwright.fleet.site, tasks: defer_if_busy}
          - {role: rackwright.fleet.ship, tasks: begin}
          - {role: rackwright.fleet.bundle}
          - {role: rackwright.fleet.packages, tasks: repair}
          - {role: rackwright.fleet.system}
          - {role: rackwright.fleet.scratch_disk}
          - {role: rackwright.fleet.nvidia_driver}
          - {role: rackwright.fleet.docker}
          - {role: rackwright.fleet.container_toolkit}

- name: Soak the nodes
  hosts: ship_named_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: soak
        site_steps:
          - {role: rackwright.fleet.ship, tasks: soak}

- name: Leave the nodes to their buyers
  hosts: ship_named_nodes
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.site
      vars:
        site_stage: leave
        site_steps:
          - {role: rackwright.fleet.site, tasks: defer_if_busy}
          - {role: rackwright.fleet.ship, tasks: leave}
      when: not ansible_check_mode

- name: Sum up
  hosts: ship_named_nodes
  gather_facts: false
  tasks:
    - name: The run is summed up
      ansible.builtin.import_role:
        name: rackwright.fleet.ship
        tasks_from: summary
