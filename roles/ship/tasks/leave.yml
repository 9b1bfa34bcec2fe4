---
- name: Leave | The limit is set at every boot, with no controller
  rackwright.fleet.unit:
    name: rackwright-shipped-limit.service
    definition: "{{ lookup('ansible.builtin.template', 'rackwright-shipped-limit.service.j2') }}"
    files:
      - path: /usr/local/sbin/rackwright-shipped-limit
        content: "{{ lookup('ansible.builtin.file', 'rackwright-shipped-limit', rstrip=false) }}"
        mode: "0755"
    start: false

- name: Leave | Apt no longer looks to the site's bundle
  rackwright.fleet.bundle_source:

- name: Leave | The researchers' keys and the NAS mounts are gone
  ansible.builtin.include_role:
    name: rackwright.fleet.{{ ship_extra }}
  vars:
    accounts_users: {}
    nas_mounts_shares: {}
  loop: [accounts, nas_mounts]
  loop_control:
    loop_var: ship_extra
  when: site_node.has_extras

- name: Leave | The site's credentials and addresses are gone
  rackwright.fleet.ship_step:
    step: clear
    settings: "{{ ship_settings }}"

- name: Leave | The node has booted as it will for the buyer
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: reboot
  vars:
    site_reboot_reason: show that its limits hold

- name: Leave | Its parts are known as they leave
  rackwright.fleet.ship_step:
    step: survey
    settings: "{{ ship_settings }}"
  register: ship_departure

# Before the logs go, which would say why not.
- name: Leave | The limit holds, and the driver is held
  ansible.builtin.assert:
    that: not ship_faults
    fail_msg: "{{ ship_faults | join(' ') }}"
    quiet: true
  vars:
    ship_faults: >-
      {{ site_node | rackwright.fleet.ship_boot_faults(ship_departure.answer, ship_order, ship_arrival.answer.host.boot_id) }}

- name: Leave | The logs are gone, and the node has been searched
  rackwright.fleet.ship_step:
    step: inspect
    settings: "{{ ship_settings }}"
  register: ship_inspection

# Already now: after the handover, a run that died could not be repeated.
- name: Leave | Accept
  ansible.builtin.import_tasks: accept.yml

- name: Leave | Only the buyer can log in
  when: ship_settings.request.buyer_keys | length > 0
  block:
    - name: Leave | The login, the host keys and the machine's ID are replaced
      rackwright.fleet.ship_step:
        step: hand_over
        settings: "{{ ship_settings }}"
      register: ship_inspection

    - name: Leave | Accept, as handed over
      ansible.builtin.import_tasks: accept.yml

    - name: Leave | The connection that is still open is closed
      ansible.builtin.meta: reset_connection
