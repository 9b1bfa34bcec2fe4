---
- name: Repair | A half-finished install is finished, whoever began it
  ansible.builtin.include_tasks: finish.yml
  when: site_node.dpkg_interrupted or site_node.unfinished_packages | length > 0
