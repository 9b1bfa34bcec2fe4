---
- name: Shut down | Nothing holds the site's credentials in memory
  ansible.builtin.command:
    # As patterns, which need not match on a node that was never set up.
    argv: [systemctl, stop, rackwright-agent*.service, rackwright-front*.service]  # noqa: command-instead-of-module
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
  loop: "{{ retire_removed_paths + retire_private_sources.files | map(attribute='path') | list }}"

- name: Shut down | The node is told to power off
  ansible.builtin.command:
    argv: [systemd-run, --on-active=2, --timer-property=AccuracySec=100ms, systemctl, poweroff]
  changed_when: true

- name: Shut down | Its SSH has ended; if not, cut its power and use retire_confirmed_off
  ansible.builtin.command: sleep 3
  register: retire_last_answer
  until: retire_last_answer is unreachable
  retries: 100
  delay: 0
  changed_when: false
  ignore_unreachable: true

- name: Shut down | It has had the time to power off
  ansible.builtin.wait_for:
    timeout: "{{ retire_shutdown_seconds }}"
  delegate_to: "{{ site_plan.control }}"

- name: Shut down | It is asked once more, and should be unreachable
  ansible.builtin.ping:
  register: retire_silence
  ignore_unreachable: true

- name: Shut down | It shows no sign of life
  ansible.builtin.assert:
    that: retire_silence | rackwright.fleet.sign_of_life is none
    fail_msg: >-
      {{ inventory_hostname }} has not powered off: {{ retire_silence | rackwright.fleet.sign_of_life }}. It keeps its
      watts. Cut its power, and run again with -e retire_confirmed_off={{ inventory_hostname }}.
    quiet: true
