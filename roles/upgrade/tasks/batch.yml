---
- name: Batch | It is known whose turn it is  # noqa: run-once[task]
  rackwright.fleet.upgrade_batch:
    settings: "{{ upgrade_settings }}"
  register: upgrade_batch
  run_once: true

- name: Batch | The first failure stops the rollout
  ansible.builtin.import_tasks: halt.yml

- name: Batch | Its nodes are upgraded
  ansible.builtin.include_tasks: turn.yml
  when: inventory_hostname in upgrade_batch.nodes
