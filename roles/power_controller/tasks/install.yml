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

- name: Install | The site has a CA, and the controller a certificate
  ansible.builtin.command: rackwright-controller init --group rackwright
  register: power_controller_authority
  changed_when: power_controller_authority.rc == 0 and (power_controller_authority.stdout | from_json).changed
  when: not ansible_check_mode

- name: Install | The controller has a unit
  ansible.builtin.template:
    src: rackwright-controller.service.j2
    dest: /etc/systemd/system/rackwright-controller.service
    mode: "0644"

- name: Install | The controller runs
  rackwright.fleet.unit:
    name: rackwright-controller.service
    restart_after:
      - /etc/systemd/system/rackwright-controller.service
      - /etc/rackwright/controller/ca.pem
      - /opt/rackwright/current
    may_reload: "{{ power_controller_may_reload }}"
  register: power_controller_unit

- name: Install | What the controller may not do itself has units
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /etc/systemd/system/{{ item }}
    mode: "0644"
  loop: [rackwright-renew.service, rackwright-renew.timer, rackwright-power-off.service, rackwright-power-off.path]

- name: Install | Certificates are renewed, and a low battery powers the host off
  rackwright.fleet.unit:
    name: "{{ item }}"
    restart_after: ["/etc/systemd/system/{{ item }}"]
    may_reload: "{{ power_controller_may_reload }}"
  loop: [rackwright-renew.timer, rackwright-power-off.path]
