---
# Booked on the provision stage, which the node then skips. Its limits, and the gateway's keys, do not wait for that one.
- name: Refused | The node installs nothing, and the summary says why
  ansible.builtin.set_fact:
    site_setbacks: "{{ site_setbacks + [{'kind': 'failed', 'stage': 'provision', 'detail': bundle_refusal}] }}"
