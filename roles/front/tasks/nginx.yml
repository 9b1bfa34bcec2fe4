---
# Takes front_nginx_machine. An nginx that is already there is someone else's, and stays as it is.
- name: Nginx | It is installed, with njs
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: "{{ front_packages }}"
    packages_machine: "{{ front_nginx_machine }}"
    packages_stay_off: true
  when: front_nginx_machine | rackwright.fleet.missing_packages(front_packages) | length > 0

# The package starts it once through its init script, whatever the preset says.
- name: Nginx | The package's own web server does not run
  ansible.builtin.systemd_service:
    name: nginx.service
    state: stopped
  when:
    - front_nginx_machine | rackwright.fleet.missing_packages(['nginx', 'nginx-common']) | length == 2
    - not ansible_check_mode
