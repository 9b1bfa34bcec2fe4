---
- name: Preflight, which site.yml has run in its check stage
  ansible.builtin.include_tasks: preflight.yml
  when: site_stage is not defined

- name: Apt prefers the pinned version
  rackwright.fleet.files:
    seen: "{{ site_node.own_files }}"
    files:
      - {path: "{{ nvidia_driver_pin_path }}", content: "{{ nvidia_driver_pin }}"}

- name: Install, unless the node has this driver from any source
  ansible.builtin.include_tasks: install.yml
  when: not nvidia_driver_plan.installed

- name: An adopted driver has nvidia-smi and the persistence daemon
  ansible.builtin.include_tasks: tools.yml
  when: nvidia_driver_plan.tools | length > 0

- name: The whole set is held
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
    tasks_from: hold
  vars:
    packages_to_hold: "{{ nvidia_driver_plan.hold }}"
  when: nvidia_driver_plan.hold | length > 0

- name: Load
  ansible.builtin.import_tasks: load.yml

- name: Persistence
  ansible.builtin.import_tasks: persistence.yml
