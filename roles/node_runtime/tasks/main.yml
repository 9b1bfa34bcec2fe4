---
# Takes node_runtime_host, the machine's name, and node_runtime_machine, its state.
- name: The archives for the machine's Python are at hand
  rackwright.fleet.runtime_archives:
    python: "{{ node_runtime_machine.python }}"
    architecture: "{{ node_runtime_machine.architecture }}"
    gpu: "{{ node_runtime_gpu }}"
    nccl: "{{ node_runtime_gpu and hostvars[node_runtime_host].qualify_nccl | default(false) | bool }}"
    wheel_folder: "{{ node_runtime_wheel_folder }}"
    bundled: "{{ bundle_stocks[node_runtime_host].wheels | default({}) }}"
  vars:
    node_runtime_gpu: "{{ node_runtime_host in site_plan.nodes }}"
  register: node_runtime_archives

- name: The machine runs these sources
  ansible.builtin.include_tasks: "{{ 'would_ship.yml' if ansible_check_mode else 'ship.yml' }}"
  when: node_runtime_machine.release != node_runtime_archives.release.folder
