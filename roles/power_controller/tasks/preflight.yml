---
# A name may work on the machine that runs Ansible alone, as an SSH alias does.
- name: Preflight | A new node can look up the control host
  when: site_node.share_watts is none
  block:
    - name: Preflight | The node's resolver is asked
      ansible.builtin.getent:
        database: ahosts
        key: "{{ power_controller_address }}"
        fail_key: false

    - name: Preflight | It knows the name
      ansible.builtin.assert:
        that: ansible_facts.getent_ahosts.values() | select | list | length > 0
        fail_msg: >-
          It cannot look up the control host's name, {{ power_controller_address }}, and nothing was changed.
          Give each machine its address as ansible_host in the inventory, or add the names to your DNS.
        quiet: true
