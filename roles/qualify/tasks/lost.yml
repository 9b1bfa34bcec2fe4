---
- name: Lost | A node that died under the load is left out
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: stop
  vars:
    site_setback:
      kind: unreachable
      detail: >-
        The connection was lost under load. Check the node's supplies, its cables and the breakers.
        Its next report says during which check it stopped.
  when: qualify_run is unreachable
