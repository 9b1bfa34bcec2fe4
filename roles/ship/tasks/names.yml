---
# Takes ship_group, the name by which the later plays call them.
- name: Names | The command line names the nodes  # noqa: run-once[task]
  rackwright.fleet.ship_names:
  register: ship_named
  run_once: true

- name: Names | The other plays know them
  ansible.builtin.group_by:
    key: "{{ ship_group }}"
  changed_when: false
  when: inventory_hostname in ship_named.names
