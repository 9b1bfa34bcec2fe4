---
- name: Install
  ansible.builtin.include_tasks:
    file: install.yml
    apply:
      delegate_to: "{{ site_plan.control }}"
  when: >-
    monitoring_machine | rackwright.fleet.missing_packages(grafana_packages) | length > 0
    or monitoring_machine | rackwright.fleet.unheld_packages(['grafana']) | length > 0

- name: Grafana has its settings and the dashboards
  rackwright.fleet.config_folder:
    path: /etc/rackwright/grafana
    files: "{{ monitoring_plan.grafana }}"

- name: Grafana runs
  rackwright.fleet.unit:
    name: rackwright-grafana.service
    definition: "{{ lookup('ansible.builtin.file', 'rackwright-grafana.service', rstrip=false) }}"
    restart_after:
      - /etc/rackwright/grafana
      - /etc/rackwright/grafana/dashboards
      - /etc/rackwright/grafana/provisioning/dashboards
      - /etc/rackwright/grafana/provisioning/datasources
      - /usr/share/grafana/bin/grafana
    may_reload: "{{ monitoring_may_reload }}"
    answers:
      url: http://127.0.0.1:{{ monitoring_grafana_port | int }}/api/health
      text: '"ok"'
      seconds: 180
