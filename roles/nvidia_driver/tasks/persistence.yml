---
- name: Persistence | The daemon runs, starts at boot, turns persistence on, and stays
  rackwright.fleet.unit:
    name: nvidia-persistenced.service
    files:
      - path: "{{ nvidia_driver_persistence_settings }}"
        content: "{{ lookup('ansible.builtin.file', 'persistenced.conf', rstrip=false) }}"
    restart_after: ["{{ nvidia_driver_persistence_settings }}"]
    start: "{{ site_may_disturb_gpus }}"  # its new settings need a reload of systemd

# A running daemon proves nothing: Ubuntu's own unit runs it with persistence off.
- name: Persistence | Every enabled card has it
  ansible.builtin.include_tasks: turn_persistence_on.yml
  when: not ansible_check_mode and nvidia_driver_not_persistent | length > 0
