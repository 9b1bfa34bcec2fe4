---
- name: Stop | In a play of your own, with no summary to come, the node fails
  ansible.builtin.fail:
    msg: "{{ site_setback.detail }}"
  when: site_stage is not defined

- name: Stop | The setback is recorded
  ansible.builtin.import_tasks: record.yml

- name: Stop | The stage ends for this node
  ansible.builtin.meta: end_host
