---
- name: Room | The neighbours have had time to make it
  ansible.builtin.command: rackwright-controller members
  delegate_to: "{{ ship_control }}"
  register: ship_status
  changed_when: false
  until: ship_status.rc != 0 or not ship_limit.waits or ship_status.attempts | default(0) >= 14
  retries: 15
  delay: 3
  when: ship_controller.stat.exists | default(false) and not ansible_check_mode

- name: Room | The wiring carries a soak
  ansible.builtin.assert:
    that: not ship_limit.obstacle
    fail_msg: "{{ ship_limit.obstacle }}"
    quiet: true
