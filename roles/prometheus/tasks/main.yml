---
- name: Prometheus has a monitor's certificate
  ansible.builtin.command: rackwright-controller certify --monitor prometheus --group rackwright-monitor
  register: prometheus_certificate
  changed_when: prometheus_certificate.rc == 0 and (prometheus_certificate.stdout | from_json).changed
  when: not ansible_check_mode

- name: Prometheus knows the whole inventory, and the rules
  rackwright.fleet.config_folder:
    path: /etc/rackwright/prometheus
    files: "{{ monitoring_plan.prometheus }}"
    keep: [own/*]
    validate: [[promtool, check, config, prometheus.yml]]

- name: Prometheus runs
  rackwright.fleet.unit:
    name: rackwright-prometheus.service
    definition: "{{ lookup('ansible.builtin.template', 'rackwright-prometheus.service.j2') }}"
    reload_after:
      - /etc/rackwright/prometheus
      - /etc/rackwright/prometheus/own
      - /etc/rackwright/controller/ca.pem
    may_reload: "{{ monitoring_may_reload }}"

# Someone else's Prometheus on that port would not have this job.
- name: Prometheus has tried every node; if not, read `journalctl -u rackwright-prometheus`
  ansible.builtin.uri:
    url: http://127.0.0.1:{{ monitoring_prometheus_port | int }}/api/v1/targets?state=active&scrapePool=agent
    use_proxy: false
  register: prometheus_targets
  until: prometheus_targets.json | default({}) | rackwright.fleet.has_tried(ansible_play_hosts | difference(site_plan.retired))
  retries: 180
  delay: 1
  when: not ansible_check_mode

- name: Prometheus cannot reach these nodes
  ansible.builtin.debug:
    msg: "{{ prometheus_complaints }}"
  vars:
    prometheus_complaints: "{{ prometheus_targets.json | rackwright.fleet.unreached(ansible_play_hosts | difference(site_plan.retired)) }}"
  when: not ansible_check_mode and prometheus_complaints | length > 0
