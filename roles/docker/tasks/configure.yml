---
- name: Configure | The present settings are known
  ansible.builtin.slurp:
    src: "{{ docker_settings_path }}"
  register: docker_settings_text
  failed_when: false  # most nodes have none; merge.yml tells that from a file that cannot be read
  no_log: true  # a proxy's address may hold a password

- name: Configure | CDI is on, beside the settings that were there
  ansible.builtin.include_tasks: merge.yml
  when: docker_merged_settings != docker_present_settings
