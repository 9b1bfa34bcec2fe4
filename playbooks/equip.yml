---
- name: Equip the nodes for researchers
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Accounts, mounts and toolkit are provided, if any is or was set
      ansible.builtin.include_role:
        name: rackwright.fleet.extras
      when:
        - inventory_hostname not in site_plan.retired
        - site_setbacks | selectattr('stage', '==', 'check') | length == 0
        - site_setbacks | selectattr('kind', '==', 'unreachable') | length == 0
        - >-
          site_node.has_extras
          or accounts_users | default(none) is truthy or accounts_groups | default(none) is truthy
          or nas_mounts_shares | default(none) is truthy or cuda_toolkit_version | default(none) is truthy
