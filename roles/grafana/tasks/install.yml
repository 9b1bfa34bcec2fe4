---
- name: Install | It is known who installed Grafana
  ansible.builtin.stat:
    path: /etc/systemd/system/grafana-server.service.d/50-rackwright-off.conf
    get_checksum: false
  register: grafana_ours

# Another version would migrate the database of someone else's Grafana, with no way back.
- name: Install | Our own Grafana has the pinned version
  when: grafana_ours.stat.exists or not monitoring_machine | rackwright.fleet.installed_packages(['grafana'])
  vars:
    packages_machine: "{{ monitoring_machine }}"
  block:
    - name: Install | Apt knows Grafana's repository
      ansible.builtin.import_role:
        name: rackwright.fleet.packages
        tasks_from: repository
      vars:
        packages_repository:
          name: grafana
          url: "{{ grafana_repository }}"
          key: "{{ grafana_repository_key }}"

    - name: Install | The package's own service stays off
      ansible.builtin.copy:
        src: 50-rackwright-off.conf
        dest: /etc/systemd/system/grafana-server.service.d/
        mode: "0644"
        directory_mode: "0755"

    - name: Install | Grafana is installed
      ansible.builtin.import_role:
        name: rackwright.fleet.packages
      vars:
        packages_wanted: "{{ grafana_packages }}"

    - name: Install | Grafana is held
      ansible.builtin.import_role:
        name: rackwright.fleet.packages
        tasks_from: hold
      vars:
        packages_to_hold: [grafana]
