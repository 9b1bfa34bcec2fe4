---
- name: Preflight, which site.yml has run in its check stage
  ansible.builtin.include_tasks: preflight.yml
  when: site_stage is not defined

- name: Configure
  ansible.builtin.import_tasks: configure.yml

- name: Time
  ansible.builtin.import_tasks: time.yml

- name: Kernel
  ansible.builtin.import_tasks: kernel.yml
