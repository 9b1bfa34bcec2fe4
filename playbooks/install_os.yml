---
# Erases a disk: ansible-playbook playbooks/install_os.yml -e install_os_nodes=NODE,NODE
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: Install Ubuntu on the nodes named for this run
  hosts: gpu_nodes:control
  gather_facts: false
  roles:
    - role: rackwright.fleet.install_os
