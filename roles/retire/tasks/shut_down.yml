---
- name: Shut down | Work that began since the drain is seen
  ansible.builtin.import_tasks: clear.yml

- name: Shut down | Nobody's work would end with the node
  ansible.builtin.assert:
    that: retire_verdict.obstacle | length == 0
    fail_msg: "{{ inventory_hostname }} is out of service, but stays on and keeps its watts. {{ retire_verdict.obstacle }}"
    quiet: true

- name: Shut down | Nothing holds the site's credentials in memory
  ansible.builtin.command:
    # As patterns, which need not match on a node that was never set up.
    argv: [systemctl, stop, rackwright-agent*.service, rackwright-front*.service, rackwright-slurm*.service]  # noqa: command-instead-of-module
  changed_when: true

# Only a share opens this gate again, and the node is about to lose its own.
- name: Shut down | No workload starts if someone switches the node on
  rackwright.fleet.files:
    files:
      - path: /var/lib/rackwright-agent/workloads-stopped
        content: "This node is retired.\n"

- name: Shut down | It is known which of our apt sources hold a login
  ansible.builtin.find:
    paths: /etc/apt/sources.list.d
    patterns: rackwright-*.sources
    contains: .*://[^/\s]+@
  register: retire_private_sources

- name: Shut down | The site's credentials and the node's share are gone from it
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: >-
    {{ (['/etc/munge/munge.key'] if retire_cleared.state.runs_slurm else [])
       + retire_removed_paths + retire_private_sources.files | map(attribute='path') | list }}

- name: Shut down | The node is told to power off
  ansible.builtin.command:
    argv: [systemd-run, --on-active=2, --timer-property=AccuracySec=100ms, systemctl, poweroff]
  changed_when: true

- name: Shut down | It has fallen silent, and stayed so
  rackwright.fleet.await_silence:
    seconds: "{{ retire_shutdown_seconds }}"
