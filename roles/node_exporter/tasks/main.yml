---
- name: The machine is measured
  when: monitoring_enabled | default(true) | bool
  block:
    - name: Install
      ansible.builtin.include_tasks: install.yml
      when: not node_exporter_has_unit or node_exporter_is_missing

    - name: The exporter runs
      rackwright.fleet.unit:
        name: rackwright-node-exporter.service
        definition: "{{ lookup('ansible.builtin.file', 'rackwright-node-exporter.service', rstrip=false) }}"
        may_reload: "{{ node_exporter_undisturbed }}"
      when: node_exporter_is_ours
