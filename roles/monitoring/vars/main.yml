---
monitoring_packages: [prometheus, prometheus-alertmanager]
monitoring_takes_turn: "{{ monitoring_enabled | bool and inventory_hostname == monitoring_through }}"
monitoring_machine: "{{ monitoring_host.state }}"
monitoring_may_reload: "{{ site_plan.control in site_disturb_names or not monitoring_machine.gpus_in_use }}"
monitoring_replicas_file: /etc/rackwright/prometheus/replicas.json

monitoring_settings:
  monitoring_interval_seconds: "{{ monitoring_interval_seconds }}"
  monitoring_retention_days: "{{ monitoring_retention_days }}"
  monitoring_retention_gib: "{{ monitoring_retention_gib }}"
  monitoring_prometheus_port: "{{ monitoring_prometheus_port }}"
  monitoring_alertmanager_port: "{{ monitoring_alertmanager_port }}"
  monitoring_grafana_port: "{{ monitoring_grafana_port }}"
  monitoring_grafana_enabled: "{{ monitoring_grafana_enabled }}"
  power_controller_port: "{{ power_controller_port | default(omit) }}"
  gateway_metrics_port: "{{ gateway_metrics_port | default(omit) }}"
