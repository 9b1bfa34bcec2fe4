---
node_exporter_packages: [prometheus-node-exporter]
node_exporter_state: "{{ node_exporter_machine | default(site_node) }}"
node_exporter_has_unit: "{{ '/etc/systemd/system/rackwright-node-exporter.service' in node_exporter_state.own_files }}"
node_exporter_is_missing: "{{ node_exporter_state | rackwright.fleet.missing_packages(node_exporter_packages) | length > 0 }}"
node_exporter_undisturbed: "{{ node_exporter_may_reload | default(site_may_disturb_gpus) }}"
node_exporter_port_is_free: "{{ node_exporter_other.status | default(-1) == -1 }}"
node_exporter_is_ours: "{{ node_exporter_has_unit or (node_exporter_port_is_free and node_exporter_undisturbed) }}"
