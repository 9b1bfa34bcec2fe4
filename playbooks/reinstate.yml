---
# ansible-playbook playbooks/reinstate.yml -e reinstate_nodes=NODE,NODE
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: Reinstate the retired nodes named in reinstate_nodes
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: They have their watts again, and site.yml takes them
      ansible.builtin.import_role:
        name: rackwright.fleet.reinstate
