---
- name: A node with no turn to wait for is left alone
  ansible.builtin.meta: end_host
  when: ansible_check_mode or not upgrade_waits_its_turn

# Not `serial`, whose batches are fixed beforehand: a canary that is skipped must be followed by another.
# Each round ends the play for at least one node, so there are never too few.
- name: Batch follows batch
  ansible.builtin.include_tasks: batch.yml
  loop: "{{ ansible_play_hosts }}"
  loop_control:
    loop_var: upgrade_round
    label: ""
