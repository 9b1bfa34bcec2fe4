---
- name: Install | It is known whether someone else's exporter has the port
  ansible.builtin.uri:
    url: http://127.0.0.1:9100/metrics
    use_proxy: false
  register: node_exporter_other
  check_mode: false
  failed_when: false
  when: not node_exporter_has_unit

- name: Install | The exporter waits for a run in which the GPUs are free
  ansible.builtin.debug:
    msg: >-
      Its disks and memory are not watched yet. Installing the node exporter reloads systemd, which can take
      the GPUs from someone's work. Run again once that has ended, or name the host in site_disturb.
  when: not node_exporter_is_ours and node_exporter_port_is_free

- name: Install | The exporter is installed
  ansible.builtin.import_role:
    name: rackwright.fleet.packages
  vars:
    packages_machine: "{{ node_exporter_state }}"
    packages_wanted: "{{ node_exporter_packages }}"
    packages_stay_off: true
  when: node_exporter_is_ours
