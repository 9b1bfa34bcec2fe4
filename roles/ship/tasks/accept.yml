---
- name: Accept | The acceptance report is written
  rackwright.fleet.ship_acceptance:
    state: present
    folder: "{{ ship_folder }}"
    node: "{{ site_node }}"
    survey: "{{ ship_departure.answer }}"
    inspection: "{{ ship_inspection.answer }}"
    order: "{{ ship_order }}"
  register: ship_written

- name: Accept | The summary knows it
  ansible.builtin.set_fact:
    ship_accepted: {json: "{{ ship_written.json }}", folder: "{{ ship_folder }}"}
