---
- name: Prepare | It is known whether the node is there, due or half done
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: survey

- name: Prepare | A node that is there is left alone
  ansible.builtin.meta: end_host
  when: upgrade_progress.standing == 'current'

- name: Prepare | No other upgrade runs
  rackwright.fleet.upgrade_lock:
    take_over: "{{ upgrade_take_over | bool }}"
  delegate_to: "{{ site_plan.control }}"
  throttle: 4
  register: upgrade_lock
  when: not ansible_check_mode

- name: Prepare | The site is this run's to change
  ansible.builtin.assert:
    that: not upgrade_lock.obstacle
    fail_msg: "{{ upgrade_lock.obstacle }}"
    quiet: true
  when: not ansible_check_mode

- name: Prepare | It has its packages, unless it is half done and has had them already
  ansible.builtin.include_tasks: stock.yml
  when: upgrade_progress.request is not none

# A lost stick must not stand in the way of a rollback.
- name: Prepare | A half-done node gets Rackwright's own wheels from the bundle, if that is at hand
  ansible.builtin.include_role:
    name: rackwright.fleet.bundle
    tasks_from: preflight
  vars:
    bundle_is_optional: true
  when: upgrade_progress.standing in ['resumable', 'going back']

- name: Prepare | The drain's settings are sound, and it is shown whose work is in the way
  ansible.builtin.import_role:
    name: rackwright.fleet.drain
  check_mode: true
  when: upgrade_progress.standing != 'current'
