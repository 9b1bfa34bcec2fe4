---
# It changes nothing. playbooks/ship.yml runs the other files, between the roles that provision.
- name: The soak's length and the buyer's keys can be used
  ansible.builtin.assert:
    that:
      - ship_soak_hours | rackwright.fleet.ship_soak_seconds > 0
      - ship_buyer_keys | rackwright.fleet.ship_buyer_keys is sequence
      - ship_keep is not string and ship_site_addresses is not string and ship_public_domains is not string
      - ship_keep | reject('match', '/.') | length == 0
    fail_msg: Give ship_keep, ship_site_addresses and ship_public_domains as lists, and whole paths in ship_keep.
    quiet: true

- name: It is known whether the node has a key of the site
  ansible.builtin.stat:
    path: /etc/rackwright/agent/node.key
    get_checksum: false
  register: ship_key

- name: The node is free to go
  ansible.builtin.assert:
    that: not ship_obstacles
    fail_msg: "{{ ship_obstacles | join(' ') }} Nothing was changed."
    quiet: true
  vars:
    ship_obstacles: >-
      {{ site_node | rackwright.fleet.ship_obstacles(
           site_share, inventory_hostname == site_plan.control, ship_key.stat.exists, site_allow_reboot | bool) }}
