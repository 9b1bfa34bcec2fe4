---
# It contacts no node: they should stay off until their watts are reserved.
- name: The inventory is valid
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: check

- name: The nodes are named in full, and the wiring can carry them too  # noqa: run-once[task]
  rackwright.fleet.retirement:
    step: choose_returning
    nodes: "{{ reinstate_nodes }}"
    erased: "{{ reinstate_erased }}"
  register: reinstate_choice
  run_once: true

- name: Every other host is left alone, and in check mode these too
  ansible.builtin.meta: end_host
  when: ansible_check_mode or inventory_hostname not in reinstate_choice.nodes

- name: The CA may certify the name again
  ansible.builtin.command:
    argv: "{{ ['rackwright-controller', 'reinstate', inventory_hostname] + reinstate_choice.options[inventory_hostname] }}"
  delegate_to: "{{ site_plan.control }}"
  register: reinstate_answer
  changed_when: reinstate_answer.rc == 0 and (reinstate_answer.stdout | from_json).changed

- name: The inventory no longer calls it retired
  rackwright.fleet.retirement:
    step: erase

- name: The site is planned with it
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: check

- name: The controller reserves its watts
  ansible.builtin.import_role:
    name: rackwright.fleet.power_controller

- name: It may come back
  ansible.builtin.debug:
    msg: >-
      Once `rackwright status` shows no pending cut, power {{ inventory_hostname }} on and run site.yml,
      which certifies it anew. Until then it hears of no cut or emergency.
