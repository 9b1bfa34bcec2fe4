---
- name: Control host | Its state is read
  rackwright.fleet.node_state:
    host_root: "{{ site_host_root }}"
  register: power_controller_host
  delegate_to: "{{ site_plan.control }}"
  ignore_unreachable: true

- name: Control host | It can run the controller
  ansible.builtin.assert:
    that: power_controller_host.state.platform | default('') in site_platforms
    fail_msg: >-
      The control host {{ site_plan.control }}
      {{ 'does not answer: ' ~ power_controller_host | rackwright.fleet.login_problem if power_controller_host is unreachable
         else 'runs ' ~ power_controller_host.state.platform ~ '.' }}
      No node is changed without it. It needs SSH, and {{ site_platforms | join(' or ') }}.
    quiet: true
