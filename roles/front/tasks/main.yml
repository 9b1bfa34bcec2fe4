---
- name: A run without the controller's stage knows the site's CA too
  ansible.builtin.include_role:
    name: rackwright.fleet.power_controller
  when: power_controller_contact is undefined

- name: The node has nginx
  ansible.builtin.import_tasks: nginx.yml
  vars:
    front_nginx_machine: "{{ site_node }}"

# Check mode does not ask the CA for its certificate, so it leaves the front's copies alone.
- name: The front has its settings
  rackwright.fleet.config_folder:
    path: /etc/rackwright/front
    files: "{{ front_files | dict2items | selectattr('value') | items2dict }}"
    keep: "{{ front_files | dict2items | rejectattr('value') | map(attribute='key') }}"
    validate: [[/usr/sbin/nginx, -t, -q, -e, stderr, -p, "%s", -c, "%s/nginx.conf"]]
  vars:
    front_files: "{{ front_settings | rackwright.fleet.front_files(inventory_hostname, power_controller_contact) }}"
    front_settings:
      front_port: "{{ front_port }}"
      front_listen_addresses: "{{ front_listen_addresses }}"
      front_exporters: "{{ front_exporters }}"

- name: The front runs
  rackwright.fleet.unit:
    name: rackwright-front.service
    definition: "{{ lookup('ansible.builtin.file', 'rackwright-front.service', rstrip=false) }}"
    restart_after: [/etc/rackwright/front/listen.conf]
    reload_after: [/etc/rackwright/front, /etc/rackwright/agent/node.key]
    may_reload: "{{ site_may_disturb_gpus }}"
