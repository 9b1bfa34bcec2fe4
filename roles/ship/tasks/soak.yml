---
- name: Soak | The node has Rackwright's programs
  ansible.builtin.import_role:
    name: rackwright.fleet.node_runtime
  vars:
    node_runtime_machine: "{{ site_node }}"
    node_runtime_host: "{{ inventory_hostname }}"

- name: Soak | Check mode tests nothing
  ansible.builtin.meta: end_host
  when: ansible_check_mode

# A node that was retired still has an agent, which holds its cards at their lowest limit.
- name: Soak | No agent holds the limits
  ansible.builtin.command:
    argv: [systemctl, stop, rackwright-agent.service]  # noqa: command-instead-of-module
  register: ship_agent_stop
  changed_when: ship_agent_stop.rc == 0
  failed_when: ship_agent_stop.rc not in [0, 5]  # 5: there is no such unit

- name: Soak | The node's parts are known
  rackwright.fleet.ship_step:
    step: survey
    settings: "{{ ship_settings }}"
  register: ship_arrival

# Again, since provisioning takes long enough for a budget to change.
- name: Soak | Room
  ansible.builtin.import_tasks: room.yml

- name: Soak | It is known what the node is soaked and shipped as
  ansible.builtin.set_fact:
    ship_order:
      profile: "{{ site_share.profile }}"
      driver: "{{ nvidia_driver_wanted }}"
      soak_seconds: "{{ ship_soak_hours | rackwright.fleet.ship_soak_seconds }}"
      soak_watts: "{{ ship_limit.watts }}"
      soak_reason: "{{ ship_limit.reason }}"

- name: Soak | It is known whether an earlier one stands
  rackwright.fleet.ship_acceptance:
    state: planned
    folder: "{{ ship_folder }}"
    survey: "{{ ship_arrival.answer }}"
    order: "{{ ship_order }}"
  register: ship_plan

- name: Soak | The node has passed one
  when: ship_soak_again | bool or ship_plan.soak_because is not none
  block:
    - name: Soak | It is due
      ansible.builtin.debug:
        msg: >-
          For {{ ship_soak_hours }} h at {{ ship_order.soak_watts }} W ({{ ship_order.soak_reason }}),
          because {{ ship_plan.soak_because or 'ship_soak_again is set' }}.

    - name: Soak | It runs
      ansible.builtin.include_role:
        name: rackwright.fleet.qualify
        tasks_from: alone
      vars:
        qualify_alone:
          seconds: "{{ ship_order.soak_seconds }}"
          watts: "{{ ship_order.soak_watts }}"
          reports_dir: "{{ ship_reports_dir }}"
          stale_sha256: "{{ ship_arrival.answer.report_sha256 }}"
