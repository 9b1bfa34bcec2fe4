---
- name: Our work has stopped, and other work has had its time to end
  rackwright.fleet.drain:
    settings: "{{ drain_settings }}"
    workloads: "{{ site_workload_units | default([]) }}"
  register: drain_answer

- name: It is known whether the node is drained
  ansible.builtin.set_fact:
    drain_result: "{{ drain_answer.outcome }}"
