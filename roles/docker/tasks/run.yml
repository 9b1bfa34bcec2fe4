---
- name: Run | Docker runs with its settings
  rackwright.fleet.unit:
    name: docker.service
    restart_after: ["{{ docker_settings_path }}"]
    may_restart: "{{ site_may_disturb_containers }}"
  register: docker_unit

- name: Run | A node whose Docker may not restart is deferred
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: stop
  vars:
    site_setback: {kind: deferred, detail: "Docker needs a restart to use its new settings. {{ site_others_work }}"}
  when: docker_unit.pending

- name: Run | Its version and images are seen again, which new settings may have moved
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: observe
  when: not ansible_check_mode and (docker_unit is changed or not site_node.docker_version)

- name: Run | Docker answers, and is new enough to read the toolkit's CDI specification
  ansible.builtin.assert:
    that: site_node.docker_version is truthy and site_node.docker_version | regex_search('^[0-9.]+') is version(docker_minimum_version, '>=')
    fail_msg: >-
      {{ 'Docker ' ~ site_node.docker_version ~ ' is too old for CDI. Upgrade it to ' ~ docker_minimum_version ~ ' or later.'
         if site_node.docker_version else 'Docker runs, and does not answer. See `journalctl --unit=docker` on the node.' }}
    quiet: true
  when: not ansible_check_mode
