---
- name: Busy | A node on which nothing has changed is skipped
  ansible.builtin.include_tasks: cancel.yml
  when: upgrade_progress.phase == 'draining'

- name: Busy | The summary names the work and its owner
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: stop
  vars:
    site_setback:
      kind: deferred
      detail: >-
        {{ [site_others_work if drain_result.drained else drain_result.detail, drain_undone.detail | default('')]
           | select | join(' ') }}
