---
- name: Alertmanager knows whom to tell
  rackwright.fleet.config_folder:
    path: /etc/rackwright/alertmanager
    files: "{{ monitoring_plan.alertmanager }}"
    secrets:
      alertmanager.yml: >-
        {{ monitoring_receiver
           | rackwright.fleet.alertmanager_config(monitoring_heartbeat_url, monitoring_interval_seconds | int) }}
    group: rackwright-monitor
    validate: ["{{ monitoring_plan.alertmanager_check }}"]

- name: Alertmanager runs
  rackwright.fleet.unit:
    name: rackwright-alertmanager.service
    definition: "{{ lookup('ansible.builtin.template', 'rackwright-alertmanager.service.j2') }}"
    reload_after: [/etc/rackwright/alertmanager]
    may_reload: "{{ monitoring_may_reload }}"
    answers:
      url: http://127.0.0.1:{{ monitoring_alertmanager_port | int }}/api/v2/receivers
      text: '"heartbeat"'  # which someone else's on that port would not have
      seconds: 30
