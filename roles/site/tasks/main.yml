---
# Runs one stage. Ansible skips all later plays once every host has failed, the summary too,
# so a failure is recorded instead, and ends the run for that node only.
- name: A node that is retired, or has had a setback, goes no further
  ansible.builtin.meta: end_host
  when: >-
    inventory_hostname in site_plan.retired
    or site_setbacks | rejectattr('stage', 'in', site_stage_despite | default([])) | length > 0

- name: The stage runs
  block:
    - name: The stage is noted, in case the connection is lost
      ansible.builtin.set_fact:
        site_stage_reached: "{{ site_stage }}"

    - name: The roles run in order
      ansible.builtin.include_role:
        name: "{{ site_step.role }}"
        tasks_from: "{{ site_step.tasks | default('main') }}"
      loop: "{{ site_steps }}"
      loop_control:
        loop_var: site_step
        label: "{{ site_step.role }}"
  rescue:
    # Not stop.yml: a host that is ended inside a rescue still counts as failed.
    - name: The failure is recorded
      ansible.builtin.import_tasks: record.yml
      vars:
        site_setback:
          kind: failed
          detail: "{{ ansible_failed_task.name | rackwright.fleet.failure_text(ansible_failed_result) }}"
