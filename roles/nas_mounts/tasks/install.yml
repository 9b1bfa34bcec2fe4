---
# The packages reload systemd, which can take the GPUs from a container.
- name: Install | Nobody's work is disturbed
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: defer_if_busy

# For NFS 3 with locks, mount.nfs starts rpcbind by itself.
- name: Install | The node has the NFS client, which opens no port
  ansible.builtin.import_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: "{{ nas_mounts_packages }}"
    packages_units_off: [rpcbind.service, rpcbind.socket]
