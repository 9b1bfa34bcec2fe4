---
packages_state: "{{ packages_machine | default(site_node) }}"
packages_host: "{{ inventory_hostname if packages_state.whole == site_node.whole else site_plan.control }}"
packages_spare: "{{ packages_state | rackwright.fleet.to_spare(packages_host, site_disturb_names | default([])) }}"
