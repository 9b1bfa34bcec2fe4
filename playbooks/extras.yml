---
# site.yml's stage for accounts, NAS mounts and the CUDA toolkit, with nothing else.
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: Check the inventory
  hosts: all
  gather_facts: false
  tasks:
    - name: The inventory is valid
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
          - {role: rackwright.fleet.site, tasks: observe}
          - {role: rackwright.fleet.extras, tasks: preflight}

- name: Equip
  ansible.builtin.import_playbook: equip.yml

- name: Summary
  ansible.builtin.import_playbook: summary.yml
