---
- name: NAS | The node has the NFS client, which opens no port
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: "{{ serving_nas_packages }}"
    packages_units_off: [rpcbind.service, rpcbind.socket]

- name: NAS | Plan
  ansible.builtin.import_tasks: plan.yml

- name: NAS | It could be asked
  ansible.builtin.assert:
    that: serving_plan.is_whole or ansible_check_mode
    fail_msg: nfs-common is installed, but the NAS cannot be asked. See that `mount.nfs` is on root's path.
    quiet: true
