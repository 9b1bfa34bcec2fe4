---
# What can fail without a test comes first, while the node still serves.
- name: Run | It is known which nodes take turns at full power
  ansible.builtin.set_fact:
    qualify_in_group: "{{ site_share.group }}"

- name: Run | It is known how long the node waits for its turn
  ansible.builtin.set_fact:
    qualify_wait_seconds: >-
      {{ qualify_power_wait_seconds | rackwright.fleet.power_wait_seconds(
           qualify_group_mates | length - 1, qualify_level, qualify_soak_seconds, qualify_environment) }}

- name: Run | Tools
  ansible.builtin.import_tasks: tools.yml

- name: Run | Server
  ansible.builtin.include_tasks: server.yml
  when: qualify_uses_server

- name: Run | The node knows its profile
  ansible.builtin.copy:
    content: "{{ site_share.profile | combine({'driver': nvidia_driver_wanted}) | to_nice_json }}\n"
    dest: /etc/rackwright/profile.json
    mode: "0644"

# Always, since an earlier run may have stopped halfway through this.
- name: Run | The node is out of service while it is tested
  ansible.builtin.import_role:
    name: rackwright.fleet.enrollment
    tasks_from: withdraw
  vars:
    enrollment_withdrawal_reason: it has to qualify again, because {{ qualify_plan.reason }}

- name: Run | No earlier pass outlives this test
  ansible.builtin.file:
    path: "{{ qualify_dir }}/passed.json"
    state: absent
  when: site_node.qualified_as is not none

# qual sets no limit itself: it asks the agent for full power, and for the lower limits of its sweep.
# SSH's keepalives, set in ansible.cfg, hold a soak's connection open and notice a node that has died.
- name: Run | The node is measured and burnt
  ansible.builtin.command:
    argv: "{{ qualify_command | select }}"
  environment: "{{ qualify_environment }}"
  vars:
    qualify_command:
      - qual
      - run
      - --level={{ qualify_level }}
      - --name={{ inventory_hostname }}
      - --profile=/etc/rackwright/profile.json
      - --expect-limits={{ power_agent_limits_watts | join(',') }}
      - --power-wait={{ qualify_wait_seconds }}
      - --host-root={{ site_host_root }}
      - --out={{ qualify_dir }}
      - "{{ '--bus-ids=' ~ qualify_plan.bus_ids | join(',') if qualify_plan.bus_ids else '' }}"
      - "{{ '--disabled-gpus=' ~ site_share.disabled_gpus | join(',') if site_share.disabled_gpus else '' }}"
      - "{{ '--duration=' ~ qualify_soak_seconds ~ 's' if qualify_level == 'soak' else '' }}"
      - "{{ '--scratch=' ~ qualify_scratch if qualify_scratch else '' }}"
      - "{{ '--iperf-server=' ~ qualify_server if qualify_uses_server else '' }}"
      - "{{ '--nccl' if qualify_nccl | bool else '' }}"
      - "{{ '--allow-busy' if inventory_hostname in site_disturb_names else '' }}"
  register: qualify_run
  changed_when: true
  failed_when: qualify_run.rc not in [0, 1, 3] or not qualify_run.stdout  # it came to no verdict
  ignore_unreachable: true

- name: Run | A node that died under the load is left out
  ansible.builtin.import_tasks: lost.yml
