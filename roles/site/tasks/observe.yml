---
- name: Observe | The node's state is read
  rackwright.fleet.node_state:
    host_root: "{{ site_host_root }}"
  register: site_observation
  ignore_unreachable: true

- name: Observe | A node that does not answer is left out
  ansible.builtin.include_tasks: stop.yml
  vars:
    site_setback:
      kind: unreachable
      detail: "{{ site_observation | rackwright.fleet.login_problem }}"
  when: site_observation is unreachable

- name: Observe | The roles know the node's state
  ansible.builtin.set_fact:
    site_node: "{{ site_observation.state }}"
    site_observed_at_seconds: "{{ now().timestamp() }}"
