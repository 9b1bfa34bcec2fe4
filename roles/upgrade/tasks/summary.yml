---
- name: Summary | It is known which nodes stayed connected
  ansible.builtin.set_fact:
    upgrade_connected: "{{ ansible_play_hosts }}"

# If this is missed, the next run on this machine sees that the holder is gone.
- name: Summary | The next upgrade may start
  rackwright.fleet.upgrade_lock:
    release: true
  delegate_to: "{{ site_plan.control }}"
  when:
    - not ansible_check_mode and inventory_hostname == upgrade_connected[0]
    - ansible_play_hosts_all | map('extract', hostvars) | selectattr('upgrade_lock', 'defined') | length > 0

# In this order, so that the table is not pushed off the screen by Ansible's errors.
- name: Summary | The run ends with one table
  block:
    - name: Summary | The run fails unless this node has the inventory's versions
      ansible.builtin.fail:
        msg: "{{ site_setbacks[0].kind }} at {{ site_setbacks[0].stage }}; see the table below"
      when: site_setbacks | length > 0
  always:
    - name: Summary | Each node's result is shown
      rackwright.fleet.upgrade_summary:
        nodes: "{{ ansible_play_hosts_all }}"
        connected: "{{ upgrade_connected }}"
      when: inventory_hostname == upgrade_connected[0]
