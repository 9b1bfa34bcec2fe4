---
power_controller_port: 7443
power_controller_metrics_listen: ""
power_controller_address: "{{ hostvars[site_plan.control].ansible_host | default(site_plan.control) }}"
power_controller_operator_url: https://{{ power_controller_address }}:{{ power_controller_port }}
