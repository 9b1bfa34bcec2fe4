---
qualify_packages: "{{ ['fio', 'smartmontools', 'stress-ng'] + (['iperf3'] if qualify_network | bool else []) }}"
qualify_server_packages: [iperf3]
qualify_dir: /var/lib/rackwright/qualification
qualify_alone_dir: /var/lib/rackwright/soak
qualify_needed: "{{ qualify_plan.reason | length > 0 }}"
qualify_server_unit: rackwright-iperf3.service
# A test against the machine itself would measure its loopback.
qualify_uses_server: "{{ qualify_network | bool and inventory_hostname != site_plan.control }}"
qualify_server_host: "{{ power_controller_contact.endpoint.host }}"
qualify_server: >-
  {{ '[' ~ qualify_server_host ~ ']' if ':' in qualify_server_host else qualify_server_host }}:{{ qualify_network_port }}
qualify_soak_seconds: "{{ qualify_soak_hours | rackwright.fleet.soak_seconds if qualify_level == 'soak' else 0 }}"
# The variables of each node that is to be tested against the server.
qualify_server_clients: >-
  {{ ansible_play_hosts | map('extract', hostvars) | selectattr('qualify_server_need', 'defined') }}
# And of each that is tested in this node's power group, itself included.
qualify_group_mates: >-
  {{ ansible_play_hosts | map('extract', hostvars) | selectattr('qualify_in_group', 'defined')
     | selectattr('qualify_in_group', 'eq', site_share.group) }}
