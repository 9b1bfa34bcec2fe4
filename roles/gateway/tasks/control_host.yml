---
- name: Control host | The gateway's variables are valid
  rackwright.fleet.gateway_names:
    nodes: "{{ site_plan.nodes | list }}"
    control_names: ["{{ site_plan.control }}", "{{ gateway_control_address }}"]
  register: gateway_names

- name: Control host | The gateway runs
  delegate_to: "{{ site_plan.control }}"
  ignore_unreachable: true
  block:
    - name: Control host | It has nginx
      ansible.builtin.import_role:
        name: rackwright.fleet.front
        tasks_from: nginx
        rolespec_validate: false
      vars:
        front_nginx_machine: "{{ gateway_control_state }}"

    - name: Control host | The gateway has a certificate
      ansible.builtin.command:
        argv: "{{ ['rackwright-controller', 'certify'] + gateway_names.arguments }}"
      register: gateway_certified
      changed_when: gateway_certified.rc == 0 and (gateway_certified.stdout | from_json).changed
      when: not ansible_check_mode

    - name: Control host | The gateway knows the models, the nodes and the hashes of the clients' keys
      rackwright.fleet.gateway_config:
        path: "{{ gateway_config_dir }}"
        inventory_dir: "{{ inventory_dir }}"
        nodes: "{{ site_plan.nodes }}"
      register: gateway_configured

    - name: Control host | The gateway runs on its settings
      rackwright.fleet.unit:
        name: rackwright-gateway.service
        definition: "{{ lookup('ansible.builtin.template', 'rackwright-gateway.service.j2') }}"
        restart_after: ["{{ gateway_config_dir }}/listen.conf"]
        reload_after: "{{ [gateway_config_dir] + ([] if gateway_certified is not changed else [gateway_issued]) }}"
        may_reload: "{{ site_plan.control in site_disturb_names or not gateway_control_state.gpus_in_use }}"
      vars:
        gateway_issued: "{{ (gateway_certified.stdout | from_json).certificate }}"
      register: gateway_unit

    - name: Control host | It is known which of this run's nodes the gateway reaches
      ansible.builtin.command:
        argv: "{{ ['rackwright-gateway', 'check', '--json', '--'] + ansible_play_hosts | difference(site_plan.retired) }}"
      register: gateway_checked
      changed_when: false
      failed_when: not gateway_checked.stdout
      when: not ansible_check_mode

- name: Control host | It has answered throughout
  ansible.builtin.fail:
    msg: "The gateway may be out of date, since {{ site_plan.control }} does not answer: {{ gateway_lost[0].msg }}"
  vars:
    gateway_lost: "{{ [gateway_certified, gateway_configured, gateway_unit, gateway_checked] | select('unreachable') }}"
  when: gateway_lost | length > 0

- name: Control host | The summary knows the address, the keys' folder and the nodes out of reach
  ansible.builtin.set_fact:
    gateway_summary: "{{ gateway_configured.summary }}"
    gateway_problems: "{{ {} if ansible_check_mode else (gateway_checked.stdout | from_json).problems }}"
