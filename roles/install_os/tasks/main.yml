---
# One task for all nodes, since they share the image server's port. It runs on the machine that runs Ansible.
- name: Each named node is installed, unless a guard refuses it  # noqa: run-once[task]
  rackwright.fleet.install_os:
  register: install_os_run
  run_once: true

# The task above is booked on the play's first host, which may not be one of them.
- name: The recap counts a change for the named nodes alone
  ansible.builtin.debug:
    msg: see the table below
  changed_when: true
  when: inventory_hostname in install_os_run.acted_on

# In this order, so that the table is not pushed off the screen by Ansible's errors.
- name: The run ends with one table
  block:
    - name: The run fails for a node that was refused or not installed
      ansible.builtin.fail:
        msg: not installed; see the table below
      when: inventory_hostname in install_os_run.not_installed
  always:
    - name: Each node's result is shown
      ansible.builtin.debug:
        msg: "{{ install_os_run.table }}"
      when: inventory_hostname == ansible_play_hosts_all[0]
