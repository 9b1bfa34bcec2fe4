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

- name: Run | Docker is new enough
  when: not ansible_check_mode
  block:
    - name: Run | Docker's version is known
      ansible.builtin.command: docker version --format {{ '{{.Server.Version}}' }}
      changed_when: false
      register: docker_version
      when: docker_unit is changed or not site_node.docker_version

    - name: Run | That version reads the toolkit's CDI specification
      ansible.builtin.assert:
        that: docker_server_version is version(docker_minimum_version, '>=')
        fail_msg: Docker {{ docker_server_version }} is too old for CDI. Upgrade it to {{ docker_minimum_version }} or later.
        quiet: true
      vars:
        docker_server_version: "{{ docker_version.stdout | default(site_node.docker_version) | regex_search('^[0-9.]+') }}"
