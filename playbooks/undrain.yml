---
# For a node that was left drained: ansible-playbook playbooks/undrain.yml --limit NODE
- name: Find the inventory
  ansible.builtin.import_playbook: has_inventory.yml

- name: End the drain
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: The inventory is valid
      ansible.builtin.import_role:
        name: rackwright.fleet.site
        tasks_from: check

    - name: A retired node gets no work
      ansible.builtin.meta: end_host
      when: inventory_hostname in site_plan.retired

    - name: The node's state is known
      rackwright.fleet.node_state:
        host_root: "{{ site_host_root }}"
      register: drain_node

    - name: No work starts on a driver that has not passed
      ansible.builtin.assert:
        that: not drain_node.state.upgrade_unfinished
        fail_msg: Its upgrade has not ended, so it stays drained. Run upgrade.yml again, which ends both.
        quiet: true

    - name: What the drain stopped runs again
      ansible.builtin.import_role:
        name: rackwright.fleet.drain
        tasks_from: undo

    - name: The node has its service back
      ansible.builtin.assert:
        that: drain_undone.restored
        fail_msg: "{{ drain_undone.detail }}"
        quiet: true
