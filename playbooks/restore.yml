---
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: Check that a node can be asked
  hosts: all
  gather_facts: false
  tasks:
    - name: The run has a GPU node, or the next play would be skipped in silence
      ansible.builtin.assert:
        that: ansible_play_hosts_all | intersect(groups['gpu_nodes'] | default([])) | length > 0
        fail_msg: A restore asks the GPU nodes what has changed since the backup. Run it with no --limit.
        quiet: true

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
