---
- name: Workloads | A unit that is no longer listed is left alone
  ansible.builtin.file:
    path: /etc/systemd/system/{{ item }}.d/{{ power_agent_drop_in }}
    state: absent
  loop: "{{ site_node.gated_units | difference(power_agent_foreign_units) }}"

- name: Workloads | Each of your units has a folder for settings
  ansible.builtin.file:
    path: /etc/systemd/system/{{ item }}.d
    state: directory
    mode: "0755"
  loop: "{{ power_agent_foreign_units }}"

- name: Workloads | It starts after the limits, and not while the node is stopped
  ansible.builtin.template:
    src: workload.conf.j2
    dest: /etc/systemd/system/{{ item }}.d/{{ power_agent_drop_in }}
    mode: "0644"
  loop: "{{ power_agent_foreign_units }}"

# Asked of systemd, so that a reload which had to wait for someone's work is not forgotten.
- name: Workloads | It is known whether systemd has read that
  ansible.builtin.command:
    argv: "{{ ['systemctl', 'show', '--property=NeedDaemonReload'] + power_agent_touched_units }}"
  register: power_agent_reload
  changed_when: false
  check_mode: false
  when: power_agent_touched_units | length > 0

- name: Workloads | Systemd has read it
  ansible.builtin.systemd_service:
    daemon_reload: true
  changed_when: true
  when: site_may_disturb_gpus and '=yes' in power_agent_reload.stdout | default('')
