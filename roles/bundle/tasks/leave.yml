---
# For a node that leaves the site, and so the reach of its control host.
- name: Leave | Apt has its own sources, and the node keeps nothing of a bundle
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: [/etc/apt/apt.conf.d/99rackwright-bundle, "{{ bundle_home }}/apt"]
