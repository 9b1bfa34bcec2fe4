---
# Afterwards retire_verdict.obstacle says why the node may not be powered off, or is empty.
- name: Clear | Its GPUs are drained
  ansible.builtin.import_role:
    name: rackwright.fleet.drain
  vars:
    drain_reason: its retirement

- name: Clear | It is known what else runs on it
  rackwright.fleet.node_state:
    host_root: "{{ site_host_root }}"
  register: retire_cleared

- name: Clear | It is known whether it may be powered off
  rackwright.fleet.retirement:
    step: judge_cleared
    drain: "{{ drain_result }}"
    state: "{{ retire_cleared.state }}"
    may_disturb: "{{ inventory_hostname in site_disturb_names }}"
  register: retire_verdict
