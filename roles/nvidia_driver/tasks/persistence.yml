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
  when: not ansible_check_mode and nvidia_driver_not_persistent | length > 0
  block:
    - name: Persistence | It is on now, whatever the daemon did
      ansible.builtin.command: nvidia-smi --persistence-mode 1
      changed_when: true
      failed_when: false  # for a lost card; the others are read back below

    - name: Persistence | The node's new state is known
      ansible.builtin.import_role:
        name: rackwright.fleet.site
        tasks_from: observe

    - name: Persistence | Every card reads it back
      ansible.builtin.assert:
        that: nvidia_driver_not_persistent | length == 0
        fail_msg: >-
          Persistence mode is off, so an idle card would lose its power limit.
          See `journalctl --unit nvidia-persistenced` on the node.
        quiet: true
