---
- name: Work that started meanwhile is left alone
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: defer_if_busy

- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: A node takes no new load until its neighbours have made room
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: stop
  vars:
    site_setback:
      kind: deferred
      detail: >-
        It waits for {{ power_agent_waiting_for | join(', ') }} to confirm a lower limit.
        Bring {{ 'it' if power_agent_waiting_for | length == 1 else 'them' }} back online, and run again.
  when: (qualify_needed or not site_node.in_service) and power_agent_waiting_for | default([]) | length > 0

- name: No node is burnt in an emergency
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: stop
  vars:
    site_setback:
      kind: deferred
      detail: It is due for qualification, and {{ site_share.group }} is in an emergency. Run again once that has ended.
  when: qualify_needed and site_node.in_emergency

- name: The node is due for qualification
  ansible.builtin.debug:
    msg: At level {{ qualify_level }}, because {{ qualify_plan.reason }}.
  changed_when: ansible_check_mode
  when: qualify_needed

- name: Run
  ansible.builtin.include_tasks: run.yml
  when: qualify_needed and not ansible_check_mode

# Also where the pass holds, which fills a lost reports folder again.
- name: The report is collected
  rackwright.fleet.collect_report:
    path: "{{ qualify_dir }}/report.json"
    reports_dir: "{{ site_reports_dir }}"
    stale_sha256: "{{ qualify_plan.report_sha256 if qualify_needed else none }}"
  register: qualify_collected
  when: not ansible_check_mode

# After every node's report is in, so that the first nodes of a fleet have each other to be judged by.
- name: Judge
  ansible.builtin.include_tasks: judge.yml
  when: qualify_needed and not ansible_check_mode
