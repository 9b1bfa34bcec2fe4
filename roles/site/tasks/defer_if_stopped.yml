---
- name: Defer | A node in maintenance, or stopped by an emergency, starts no work
  ansible.builtin.include_tasks: stop.yml
  vars:
    site_setback:
      kind: deferred
      detail: "{{ site_node | rackwright.fleet.stop_text(inventory_hostname, site_share.group) }}"
  when: site_node.stopped_for is not none
