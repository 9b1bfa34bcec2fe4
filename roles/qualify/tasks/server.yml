---
# The first node's turn serves for all, as for the controller. One server takes the nodes one at a time,
# so that they do not divide the control host's link.
- name: Server | It is known who needs it, and for how long
  ansible.builtin.set_fact:
    qualify_server_need: ["{{ qualify_soak_seconds + qualify_wait_seconds }}", "{{ qualify_environment }}"]

- name: Server | One node's turn serves for all
  ansible.builtin.set_fact:
    qualify_server_through: "{{ qualify_server_clients[0].inventory_hostname }}"

- name: Server | It runs on the control host
  ansible.builtin.include_tasks: start_server.yml
  when: inventory_hostname == qualify_server_through

- name: Server | No node is tested without it
  ansible.builtin.assert:
    that: hostvars[qualify_server_through].qualify_server_start.rc | default(1) == 0
    fail_msg: The network test has no server. The line of {{ qualify_server_through }} says why.
    quiet: true
