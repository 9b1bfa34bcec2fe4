---
# A node that is only deferred has not failed, and whatever held it up would hold up its rollback too.
- name: Rollback | Only a node that failed, or whose upgrade was called off, goes back
  ansible.builtin.meta: end_host
  when: >-
    ansible_check_mode or upgrade_progress.standing not in ['begun', 'going back']
    or site_setbacks | selectattr('kind', 'eq', 'deferred') | length > 0

- name: Rollback | The journal says so
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: turn_back

- name: Rollback | A node on which nothing had changed only gets its service back
  ansible.builtin.include_tasks: cancel.yml
  when: upgrade_progress.phase == 'draining'

- name: Rollback | It runs the earlier versions, is qualified if it needs to be, and is in service
  ansible.builtin.include_tasks: "{{ upgrade_file }}"
  loop: [move.yml, return.yml]
  loop_control:
    loop_var: upgrade_file
  when: upgrade_progress.phase is not none

- name: Rollback | The summary knows why, if an earlier run began it
  ansible.builtin.include_tasks: step.yml
  vars:
    upgrade_step: account
    site_stage_reached: upgrade  # noqa: var-naming[no-role-prefix]
  when: site_setbacks | length == 0
