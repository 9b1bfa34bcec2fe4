---
- name: Control host | Observe
  ansible.builtin.import_tasks: observe.yml

- name: Control host | The controller runs, and knows the site
  delegate_to: "{{ site_plan.control }}"
  block:
    - name: Control host | Install
      ansible.builtin.import_tasks: install.yml

    - name: Control host | Register
      ansible.builtin.import_tasks: register.yml

    - name: Control host | Operator
      ansible.builtin.import_tasks: operator.yml
      when: not ansible_check_mode

- name: Control host | It is known how to reach the controller, and whom to trust
  ansible.builtin.set_fact:
    power_controller_contact:
      endpoint: {host: "{{ power_controller_address }}", port: "{{ power_controller_port | int }}"}
      ca_certificate: "{{ '' if ansible_check_mode else power_controller_ca_certificate }}"
      revoked_keys: "{{ [] if ansible_check_mode else power_controller_revoked_keys }}"
      revocation_list: "{{ '' if ansible_check_mode else power_controller_revocation_list }}"
