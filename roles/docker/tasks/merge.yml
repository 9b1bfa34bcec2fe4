---
- name: Merge | It is known whether Docker has settings
  ansible.builtin.stat:
    path: "{{ docker_settings_path }}"
    follow: true
  register: docker_settings_file

- name: Merge | Settings that are there were read
  ansible.builtin.assert:
    that: docker_settings_text.content is defined or not docker_settings_file.stat.exists
    fail_msg: "{{ docker_settings_path }} cannot be read, and was left alone. Make it a plain file, or remove it."
    quiet: true

- name: Merge | Docker has a folder for settings
  ansible.builtin.file:
    path: "{{ docker_settings_path | dirname }}"
    state: directory
    mode: "0755"
  when: not docker_settings_file.stat.exists

- name: Merge | Docker has the merged settings
  ansible.builtin.copy:
    content: "{{ docker_merged_settings | to_nice_json(sort_keys=false) }}\n"
    dest: "{{ docker_settings_path }}"
    mode: "{{ docker_settings_file.stat.mode | default('0644') }}"
    follow: true
    backup: true
    validate: dockerd --validate --config-file %s
  diff: false
