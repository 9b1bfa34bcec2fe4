---
- name: Build | DKMS has built it
  ansible.builtin.command:
    argv: [dkms, autoinstall, -k, "{{ site_node.next_kernel }}"]
  changed_when: true

- name: Build | The node's new state is known
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe
