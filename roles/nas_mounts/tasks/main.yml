---
- name: Install
  ansible.builtin.include_tasks: install.yml
  when:
    - nas_mounts_shares is truthy
    - site_node | rackwright.fleet.missing_packages(nas_mounts_packages) | length > 0

- name: The NAS's folders are mounted
  rackwright.fleet.nas_mounts:
    settings:
      nas_mounts_shares: "{{ nas_mounts_shares }}"
