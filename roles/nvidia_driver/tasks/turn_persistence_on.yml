---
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
