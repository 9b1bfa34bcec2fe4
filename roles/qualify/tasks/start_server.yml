---
- name: Start server | The control host's state is read
  rackwright.fleet.node_state:
    host_root: "{{ site_host_root }}"
  register: qualify_control_host
  delegate_to: "{{ site_plan.control }}"
  ignore_unreachable: true

- name: Start server | The control host answers
  ansible.builtin.assert:
    that: qualify_control_host is not unreachable
    fail_msg: The control host {{ site_plan.control }} no longer answers. Bring it back, and run again.
    quiet: true

- name: Start server | The control host serves iperf3
  delegate_to: "{{ site_plan.control }}"
  block:
    - name: Start server | It has iperf3
      ansible.builtin.import_role:
        name: rackwright.fleet.packages
      vars:
        packages_machine: "{{ qualify_control_host.state }}"
        packages_wanted: "{{ qualify_server_packages }}"

    - name: Start server | None is left from a run that died
      ansible.builtin.import_tasks: stop_unit.yml

    # Transient and with a time limit, so that it goes away even if this run dies.
    - name: Start server | It listens
      ansible.builtin.command:
        argv:
          - systemd-run
          - --unit={{ qualify_server_unit }}
          - --collect
          - --service-type=exec
          - --property=DynamicUser=true
          - --property=RuntimeMaxSec={{ qualify_server_seconds }}
          - iperf3
          - --server
          - --port={{ qualify_network_port | int }}
      vars:
        qualify_server_seconds: >-
          {{ qualify_server_clients | map(attribute='qualify_server_need') | rackwright.fleet.server_seconds(ansible_forks) }}
      register: qualify_server_start
      changed_when: true
