---
- name: Configure | Upgrades leave kernel, driver and GPU services alone, and nouveau is blocked
  rackwright.fleet.files:
    seen: "{{ site_node.own_files }}"
    files:
      - path: /etc/apt/apt.conf.d/52rackwright-unattended-upgrades
        content: "{{ lookup('ansible.builtin.file', 'unattended-upgrades.conf', rstrip=false) }}"
        validate: [apt-config, --config-file, "%s", dump]
      - path: /etc/needrestart/conf.d/rackwright.conf
        content: "{{ lookup('ansible.builtin.file', 'needrestart.conf', rstrip=false) }}"
      - path: "{{ system_nouveau_block }}"
        content: "{{ lookup('ansible.builtin.file', 'nouveau.conf', rstrip=false) }}"
  register: system_settings

- name: Configure | The block holds from the next boot
  ansible.builtin.command: update-initramfs -u -k all
  changed_when: true
  when: system_nouveau_block in system_settings.changed_files  # noqa: no-handler
