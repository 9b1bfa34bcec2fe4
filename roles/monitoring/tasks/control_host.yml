---
- name: Control host | Its state is read
  rackwright.fleet.node_state:
    host_root: "{{ site_host_root }}"
  register: monitoring_host
  delegate_to: "{{ site_plan.control }}"
  ignore_unreachable: true

- name: Control host | It answers
  ansible.builtin.fail:
    msg: "Monitoring is not set up, since {{ site_plan.control }} does not answer: {{ monitoring_host.msg }}"
  when: monitoring_host is unreachable

- name: Control host | It runs the stack
  delegate_to: "{{ site_plan.control }}"
  block:
    - name: Control host | A half-finished install is repaired
      ansible.builtin.import_role:
        name: rackwright.fleet.packages
        tasks_from: ready
      vars:
        packages_machine: "{{ monitoring_machine }}"
      when: monitoring_machine.dpkg_interrupted or monitoring_machine.unfinished_packages | length > 0

    - name: Control host | Install
      ansible.builtin.include_tasks:
        file: install.yml
        apply:
          delegate_to: "{{ site_plan.control }}"
      when: monitoring_machine | rackwright.fleet.missing_packages(monitoring_packages) | length > 0

    # Not the package's account, under which someone else's Prometheus could read our secrets.
    - name: Control host | Prometheus and Alertmanager have an account
      ansible.builtin.user:
        name: rackwright-monitor
        system: true
        home: /nonexistent
        create_home: false
        shell: /usr/sbin/nologin
      when: "'rackwright-monitor' not in monitoring_machine.users"

    - name: Control host | It is measured too
      ansible.builtin.import_role:
        name: rackwright.fleet.node_exporter
      vars:
        node_exporter_machine: "{{ monitoring_machine }}"
        node_exporter_may_reload: "{{ monitoring_may_reload }}"

    - name: Control host | Alertmanager
      ansible.builtin.import_role:
        name: rackwright.fleet.alertmanager

    - name: Control host | Prometheus
      ansible.builtin.import_role:
        name: rackwright.fleet.prometheus

    - name: Control host | Alerts go nowhere
      ansible.builtin.debug:
        msg: >-
          Alerts go nowhere. Set monitoring_receiver to a webhook, a chat's URL or an smtp:// address.
          See docs/reference/monitoring.md.
      when: not monitoring_plan.has_receiver

    - name: Control host | The summary knows how the fleet is watched
      ansible.builtin.set_fact:
        monitoring_summary:
          has_receiver: "{{ monitoring_plan.has_receiver }}"
          grafana_port: "{{ monitoring_grafana_port if monitoring_grafana_enabled | bool else none }}"

    # Last, since alerts do not need it, and it comes from another repository.
    - name: Control host | Grafana
      ansible.builtin.import_role:
        name: rackwright.fleet.grafana
      when: monitoring_grafana_enabled | bool
