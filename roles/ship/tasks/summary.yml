---
- name: Summary | It is known which nodes stayed connected
  ansible.builtin.set_fact:
    ship_connected: "{{ ansible_play_hosts }}"

- name: Summary | The run ends with one table
  block:
    - name: Summary | The run fails unless this node was accepted
      ansible.builtin.fail:
        msg: "{{ site_setbacks[0].kind }} at {{ site_setbacks[0].stage }}; see the table below"
      when: site_setbacks | length > 0
  always:
    - name: Summary | Each node's result is shown
      rackwright.fleet.ship_summary:
        nodes: "{{ ansible_play_hosts_all }}"
        connected: "{{ ship_connected }}"
      when: inventory_hostname == ship_connected[0]
