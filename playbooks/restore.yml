---
- name: Restore the control host
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: The inventory is valid and the wiring can carry it
      ansible.builtin.import_role:
        name: rackwright.fleet.site
        tasks_from: check

    - name: The control host has the backup's CA and state
      ansible.builtin.import_role:
        name: rackwright.fleet.backup
        tasks_from: restore
