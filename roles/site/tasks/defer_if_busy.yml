---
- name: Defer | Work that started meanwhile is seen
  ansible.builtin.include_tasks: observe.yml
  when: now().timestamp() - site_observed_at_seconds | default(0) > site_observation_lasts_seconds

- name: Defer | A node with someone else's work on its GPUs is left alone
  ansible.builtin.include_tasks: stop.yml
  vars:
    site_setback: {kind: deferred, detail: "{{ site_others_work }}"}
  when: not site_may_disturb_gpus

# Its cards count at their idle draw. One in maintenance is there to be worked on, and stops after its limits.
- name: Defer | A node that an emergency has stopped is left alone
  ansible.builtin.include_tasks: defer_if_stopped.yml
  when: site_node.stopped_for == 'emergency'
