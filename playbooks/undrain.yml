---
# For a node that an interrupted run left drained: ansible-playbook playbooks/undrain.yml --limit NODE
- name: End the drain
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: What the drain stopped runs again
      ansible.builtin.import_role:
        name: rackwright.fleet.drain
        tasks_from: undo

    - name: The node has its service back
      ansible.builtin.assert:
        that: drain_undone.restored
        fail_msg: "{{ drain_undone.detail }}"
        quiet: true
