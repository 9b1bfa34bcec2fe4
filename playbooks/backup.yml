---
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: Back up the control host
  hosts: all
  gather_facts: false
  become: true
  roles:
    - role: rackwright.fleet.backup
      vars:
        # Not from the check stage: a mistake in the wiring must not stop a backup.
        backup_control_hosts: "{{ groups['control'] | default([]) }}"
