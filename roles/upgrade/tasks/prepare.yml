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

- name: Prepare | The drain's settings are sound, and it is shown whose work is in the way
  ansible.builtin.import_role:
    name: rackwright.fleet.drain
  check_mode: true

- name: Prepare | A node that is half done has its packages already
  ansible.builtin.meta: end_host
  when: upgrade_progress.request is none

- name: Prepare | Apt is ready, and knows the repositories
  ansible.builtin.include_role:
    name: rackwright.fleet.{{ upgrade_source.role }}
    tasks_from: "{{ upgrade_source.tasks }}"
  loop:
    - {role: packages, tasks: repair, needed: true}
    - {role: nvidia_driver, tasks: repository, needed: "{{ upgrade_progress.request.driver_packages | length > 0 }}"}
    - {role: container_toolkit, tasks: repository, needed: "{{ upgrade_progress.request.hold | length > 0 }}"}
  loop_control:
    loop_var: upgrade_source
    label: "{{ upgrade_source.role }}"
  when: upgrade_source.needed

- name: Prepare | The change is planned, and the packages for both ways are on the node
  ansible.builtin.import_tasks: step.yml
  vars:
    upgrade_step: prepare
