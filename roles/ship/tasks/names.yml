---
- name: Names | The command line names the nodes  # noqa: run-once[task]
  rackwright.fleet.ship_names:
  register: ship_named
  run_once: true

- name: Names | The other plays know them
  ansible.builtin.group_by:
    key: ship_named_nodes
  changed_when: false
  when: inventory_hostname in ship_named.names
