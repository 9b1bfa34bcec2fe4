---
# ansible-playbook playbooks/retire.yml -e retire_nodes=NODE,NODE
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: Retire the nodes named in retire_nodes
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: They have left the site
      ansible.builtin.import_role:
        name: rackwright.fleet.retire
