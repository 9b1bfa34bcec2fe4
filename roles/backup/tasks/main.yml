---
# Takes backup_control_hosts. Delegated from a play on all hosts, so that no --limit skips it.
- name: One host's turn serves for all
  when: inventory_hostname == ansible_play_hosts_all[0]
  block:
    - name: There is one control host
      ansible.builtin.assert:
        that: backup_control_hosts | length == 1
        fail_msg: The inventory's group control must have one host. List the one that runs the power controller.
        quiet: true

    - name: Its CA and state are in a sealed file on this machine
      rackwright.fleet.backup:
        file: "{{ backup_file }}"
        default_folder: "{{ (ansible_config_file | dirname) if ansible_config_file else ('.' | realpath) }}/backups"
        passphrase_file: "{{ backup_passphrase_file }}"
        inventory_dir: "{{ inventory_dir }}"
      delegate_to: "{{ backup_control_hosts | first }}"
      register: backup_taken

    - name: The backup is summed up
      ansible.builtin.debug:
        msg: "{{ backup_taken.notes }}"
