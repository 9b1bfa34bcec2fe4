---
# The control host keeps its store, so a run that merely forgot bundle_dir costs no second copy.
- name: Online | One of the nodes that used the bundle acts for the control host
  ansible.builtin.set_fact:
    bundle_is_given_up: true

- name: Online | Control host
  when: inventory_hostname == bundle_first.inventory_hostname
  delegate_to: "{{ site_plan.control }}"
  vars:
    bundle_first: "{{ ansible_play_batch | map('extract', hostvars) | selectattr('bundle_is_given_up', 'defined') | first }}"
  block:
    - name: Online | Apt on the control host has its own sources
      rackwright.fleet.bundle_source:

    - name: Online | The server stops, unless nodes outside this run may still use it
      when: site_plan.nodes | difference(ansible_play_hosts_all) | length == 0
      block:
        # Not `systemctl disable`, which reloads systemd.
        - name: Online | The bundle is not served after a boot
          ansible.builtin.file:
            path: /etc/systemd/system/multi-user.target.wants/{{ bundle_unit }}
            state: absent
          register: bundle_boot_link

        - name: Online | Nor now
          ansible.builtin.command:
            argv: [systemctl, stop, "{{ bundle_unit }}"]
          register: bundle_stop
          changed_when: bundle_boot_link is changed
          failed_when: bundle_stop.rc not in [0, 5]  # 5: a new control host has no such unit

- name: Online | Apt on the node has its own sources
  rackwright.fleet.bundle_source:

- name: Online | The roles know those
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe
