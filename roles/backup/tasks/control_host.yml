---
- name: Control host | It can run the controller
  ansible.builtin.import_role:
    name: rackwright.fleet.power_controller
    tasks_from: observe

- name: Control host | A site with no internet takes the wheels from its bundle
  when: bundle_dir | default('', true) | length > 0
  block:
    - name: Control host | The bundle has what it needs
      rackwright.fleet.bundle_check:
        folder: "{{ bundle_dir }}"
        duty: control
        name: the control host
        machine: "{{ power_controller_host.state }}"
        url: ""
      register: backup_bundle
      failed_when: backup_bundle.stock is undefined

    - name: Control host | The runtime's role knows that
      ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
        bundle_stocks: "{{ {site_plan.control: backup_bundle.stock} }}"

- name: Control host | It has the backup's CA and state
  delegate_to: "{{ site_plan.control }}"
  block:
    - name: Control host | It is known whether it has a CA
      rackwright.fleet.backup_survey:
      register: backup_control_survey

    - name: Control host | The backup opens, is this site's, and has no rival
      rackwright.fleet.restore:
        <<: &restore
          file: "{{ backup_file }}"
          passphrase_file: "{{ backup_passphrase_file }}"
          replace_ca: "{{ backup_replace_ca | bool }}"
          old_controller_is_off: "{{ backup_old_controller_is_off | bool }}"
        check_only: true
      register: backup_checked

    - name: Control host | It has Rackwright's programs
      ansible.builtin.import_role:
        name: rackwright.fleet.node_runtime
      vars:
        node_runtime_machine: "{{ power_controller_host.state }}"
        node_runtime_host: "{{ site_plan.control }}"

    - name: Control host | What it lacks is restored
      rackwright.fleet.restore: *restore
      register: backup_restored
      when: not ansible_check_mode

- name: Control host | The restore is summed up
  ansible.builtin.debug:
    msg: "{{ backup_checked.notes + ['It can be restored.'] if ansible_check_mode else backup_restored.notes }}"

- name: Control host | The controller runs
  ansible.builtin.import_role:
    name: rackwright.fleet.power_controller
    tasks_from: control_host
  when: not ansible_check_mode

- name: Control host | This is left to do
  ansible.builtin.debug:
    msg: >-
      Run site.yml, which brings the nodes, the gateway and monitoring to {{ site_plan.control }}.
      Repeat any revocation since the last site.yml before the loss, and take a new backup.
  when: not ansible_check_mode
