---
# Before the units exist: with no share stored, they would drop a busy node's cards to their floor.
- name: Run | The node has fetched its first share
  ansible.builtin.command:
    argv: [rackwright-agent, join, --wait, "{{ power_agent_wait_seconds }}"]
    creates: /var/lib/rackwright-agent/share.json
  register: power_agent_join
  # With 1, a card does not hold. The others still need the units; confirm.yml reports the fault.
  failed_when: power_agent_join.rc not in [0, 1]
  when: site_node.share_watts is none

- name: Run | The agent runs
  rackwright.fleet.unit:
    name: rackwright-agent.service
    definition: "{{ lookup('ansible.builtin.file', 'rackwright-agent.service', rstrip=false) }}"
    files:
      - path: /etc/systemd/system/rackwright-limits.service
        content: "{{ lookup('ansible.builtin.file', 'rackwright-limits.service', rstrip=false) }}"
    restart_after: "{{ power_agent_files + (power_agent_certificate if power_agent_signed is changed else []) }}"
    may_reload: "{{ site_may_disturb_gpus }}"
    may_restart: "{{ site_may_disturb_gpus }}"
  vars:
    power_agent_files:
      - /opt/rackwright/current
      - "{{ power_agent_config_dir }}/agent.json"
      - "{{ power_agent_config_dir }}/ca.pem"
    # One that the agent renewed itself needs no restart.
    power_agent_certificate: ["{{ power_agent_config_dir }}/node.pem"]
