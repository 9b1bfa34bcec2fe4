---
# Booked on the provision stage, which the node then skips. Its limits, and the gateway's keys, do not wait for that one.
- name: Refused | The node installs nothing, and the summary says why
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: record
  vars:
    site_setback: {kind: failed, stage: provision, detail: "{{ bundle_refusal }}"}
