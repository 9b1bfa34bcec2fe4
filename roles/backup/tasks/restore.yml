---
- name: Restore | It is known what each node trusts, and whether its controller answers
  rackwright.fleet.backup_survey:
  register: backup_survey
  ignore_unreachable: true
  when: inventory_hostname in site_plan.nodes

# Delegated, since --limit would skip a play on the control host.
- name: Restore | One node's turn serves for all
  ansible.builtin.include_tasks: control_host.yml
  when: inventory_hostname == ansible_play_hosts[0]
