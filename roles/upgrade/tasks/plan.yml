---
- name: Plan | The changes and their order are shown  # noqa: run-once[task]
  rackwright.fleet.upgrade_batch:
    settings: "{{ upgrade_settings }}"
    show_plan: true
  register: upgrade_batch
  run_once: true

- name: Plan | Nothing starts unless every node has its way back
  ansible.builtin.import_tasks: halt.yml

- name: Plan | Only a real run goes on, and only for nodes with something to do
  ansible.builtin.meta: end_host
  when: ansible_check_mode or not (upgrade_waits_its_turn or upgrade_goes_back)
