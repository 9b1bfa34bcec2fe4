---
# A soak of a node that has no agent, and does not join the fleet. Takes qualify_alone: its seconds,
# the watts of each card, the reports_dir to collect into, and the stale_sha256 of the node's last report.
- name: Alone | Work that started meanwhile is left alone
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: defer_if_busy

- name: Alone | Tools
  ansible.builtin.import_tasks: tools.yml

- name: Alone | The node knows its profile
  rackwright.fleet.files:
    files:
      - path: /etc/rackwright/profile.json
        content: "{{ site_share.profile | combine({'driver': nvidia_driver_wanted}) | to_nice_json }}\n"

# With --power-limit, qual loads no card that reads back more, and its sweep only goes down from there.
- name: Alone | The node is soaked
  ansible.builtin.command:
    argv: "{{ qualify_command | select }}"
  environment: "{{ qualify_environment }}"
  vars:
    qualify_command:
      - qual
      - run
      - --level=soak
      - --duration={{ qualify_alone.seconds }}s
      - --name={{ inventory_hostname }}
      - --profile=/etc/rackwright/profile.json
      - --power-limit={{ qualify_alone.watts }}
      - --host-root={{ site_host_root }}
      - --out={{ qualify_alone_dir }}
      - "{{ '--scratch=' ~ qualify_scratch if qualify_scratch else '' }}"
      - "{{ '--nccl' if qualify_nccl | bool else '' }}"
  register: qualify_run
  changed_when: true
  failed_when: qualify_run.rc not in [0, 1, 3] or not qualify_run.stdout  # it came to no verdict
  ignore_unreachable: true

- name: Alone | A node that died under the load is left out
  ansible.builtin.import_tasks: lost.yml

- name: Alone | The report is collected
  rackwright.fleet.collect_report:
    path: "{{ qualify_alone_dir }}/report.json"
    reports_dir: "{{ qualify_alone.reports_dir }}"
    stale_sha256: "{{ qualify_alone.stale_sha256 }}"

- name: Alone | The node is compared with the others in that folder
  rackwright.fleet.judge_in_fleet:
    reports_dir: "{{ qualify_alone.reports_dir }}"
  register: qualify_judgement

- name: Alone | It has passed
  ansible.builtin.assert:
    that: qualify_judgement.verdict in ['pass', 'warn']
    fail_msg: "{{ qualify_judgement.text }} See {{ qualify_alone.reports_dir }}/{{ inventory_hostname }}/report.html"
    quiet: true
