---
- name: Begin | No earlier acceptance outlives this run
  rackwright.fleet.ship_acceptance:
    state: absent
    folder: "{{ ship_folder }}"
  when: not ansible_check_mode
