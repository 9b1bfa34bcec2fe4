---
- name: Would ship | The sources would be shipped
  ansible.builtin.debug:
    msg: to {{ node_runtime_archives.release.folder }}
  changed_when: true
