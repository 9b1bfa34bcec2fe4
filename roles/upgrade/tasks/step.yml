---
# Takes upgrade_step.
- name: Step | The node takes the step {{ upgrade_step }}
  rackwright.fleet.upgrade_step:
    step: "{{ upgrade_step }}"
    progress: "{{ upgrade_progress | default({}) }}"
    goal: "{{ upgrade_goal }}"
    settings: "{{ upgrade_settings }}"
    host_root: "{{ site_host_root }}"
    reports_dir: "{{ site_reports_dir }}"
    may_disturb: "{{ inventory_hostname in site_disturb_names }}"
    may_reboot: "{{ site_allow_reboot | bool }}"
    lock_wait_seconds: "{{ packages_lock_wait_seconds | default(600) }}"
    ready_seconds: "{{ drain_ready_seconds | default(0) }}"  # known wherever a drain has been undone
  register: upgrade_answer

- name: Step | It is known how far the node has come
  ansible.builtin.set_fact:
    upgrade_progress: "{{ upgrade_answer.progress }}"

- name: Step | A node with a setback goes no further
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: stop
  vars:
    site_setback: "{{ upgrade_answer.setback }}"
  when: upgrade_answer.setback is defined
