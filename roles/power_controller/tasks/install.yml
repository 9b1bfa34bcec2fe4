---
- name: Install | The control host has Rackwright's programs
  ansible.builtin.import_role:
    name: rackwright.fleet.node_runtime
  vars:
    node_runtime_machine: "{{ power_controller_host.state }}"
    node_runtime_host: "{{ site_plan.control }}"

- name: Install | The controller has an account
  ansible.builtin.user:
    name: rackwright
    system: true
    home: /nonexistent
    create_home: false
    shell: /usr/sbin/nologin
  when: "'rackwright' not in power_controller_host.state.users"

- name: Install | The site has a CA, and the controller a certificate
  ansible.builtin.command: rackwright-controller init --group rackwright
  register: power_controller_authority
  changed_when: power_controller_authority.rc == 0 and (power_controller_authority.stdout | from_json).changed
  when: not ansible_check_mode

- name: Install | The controller runs
  rackwright.fleet.unit:
    name: rackwright-controller.service
    definition: "{{ lookup('ansible.builtin.template', 'rackwright-controller.service.j2') }}"
    restart_after:
      - /etc/rackwright/controller/ca.pem
      - /opt/rackwright/current
    may_reload: "{{ power_controller_may_reload }}"
  register: power_controller_unit

- name: Install | Certificates are renewed, and a low battery powers the host off
  rackwright.fleet.unit:
    name: "{{ item.key }}"
    definition: "{{ lookup('ansible.builtin.file', item.key, rstrip=false) }}"
    files:
      - path: /etc/systemd/system/{{ item.value }}
        content: "{{ lookup('ansible.builtin.file', item.value, rstrip=false) }}"
    may_reload: "{{ power_controller_may_reload }}"
  loop: "{{ power_controller_service_by_trigger | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  vars:
    power_controller_service_by_trigger:
      rackwright-renew.timer: rackwright-renew.service
      rackwright-power-off.path: rackwright-power-off.service
