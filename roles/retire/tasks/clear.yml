---
# Afterwards retire_obstacle says why the node may not be powered off, or is empty.
- name: Clear | Its GPUs are drained
  ansible.builtin.import_role:
    name: rackwright.fleet.drain
  vars:
    drain_reason: its retirement

- name: Clear | It is known what else runs on it
  rackwright.fleet.node_state:
    host_root: "{{ site_host_root }}"
  register: retire_cleared

- name: Clear | It is known whether it may be powered off
  ansible.builtin.set_fact:
    retire_obstacle: "{{ drain_result.detail if not drain_result.drained else retire_containers_text if retire_spares else '' }}"
  vars:
    # Check mode has stopped nothing, so those with GPUs are still among them.
    retire_spares: >-
      {{ retire_cleared.state.foreign_containers | length > 0 and inventory_hostname not in site_disturb_names
         and not (ansible_check_mode and retire_cleared.state.gpus_in_use) }}
    retire_containers_text: >-
      These containers would end with it: {{ retire_cleared.state.foreign_containers | join(', ') }}.
      Stop them, or add -e site_disturb={{ inventory_hostname }}.
