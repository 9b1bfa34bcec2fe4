---
- name: Confirm | The controller has heard from the node and its neighbours
  ansible.builtin.command:
    argv: [rackwright-controller, clearance, "{{ inventory_hostname }}", --wait, "{{ power_agent_wait_seconds }}"]
  delegate_to: "{{ site_plan.control }}"
  register: power_agent_clearance_answer
  changed_when: false

- name: Confirm | The node's new state is known
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe

- name: Confirm | Work may run on the node
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: defer_if_stopped

- name: Confirm | Every card holds its limit
  ansible.builtin.assert:
    that: power_agent_clearance.problem is none
    fail_msg: "{{ power_agent_clearance.problem | default('', true) }}"
    quiet: true

- name: Confirm | Qualification knows the limits, and whom it must wait for
  ansible.builtin.set_fact:
    power_agent_limits_watts: "{{ power_agent_clearance.limits_watts }}"
    power_agent_waiting_for: "{{ power_agent_clearance.waiting_for }}"
