---
- name: The node is read, as a stage of site.yml would have done
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: standalone
    public: true
