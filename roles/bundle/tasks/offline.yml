---
- name: Offline | One node's turn serves for all
  ansible.builtin.set_fact:
    bundle_through: "{{ ansible_play_batch | map('extract', hostvars) | selectattr('bundle_stocks', 'defined')
      | map(attribute='inventory_hostname') | first }}"

- name: Offline | Control host
  when: inventory_hostname == bundle_through
  delegate_to: "{{ site_plan.control }}"
  block:
    - name: Offline | The control host has the packages and images
      rackwright.fleet.bundle_store:
        folder: "{{ bundle_dir }}"
        store: "{{ bundle_home }}/store"

    - name: Offline | It serves them
      rackwright.fleet.unit:
        name: "{{ bundle_unit }}"
        definition: "{{ lookup('ansible.builtin.template', bundle_unit ~ '.j2') }}"
        files: [{path: "{{ bundle_home }}/serve.py", content: "{{ lookup('ansible.builtin.file', 'serve.py', rstrip=false) }}"}]
        restart_after: ["{{ bundle_home }}/serve.py"]
        answers: {url: "{{ bundle_control_url }}/", text: Rackwright, seconds: 30}
        may_reload: "{{ bundle_may_reload }}"
      register: bundle_server

- name: Offline | No node is changed without it
  ansible.builtin.fail:
    msg: The control host does not serve the bundle. The line of {{ bundle_through }} says why.
  when: hostvars[bundle_through].bundle_server.failed | default(true)

- name: Offline | Apt on the node sees only the bundle
  rackwright.fleet.bundle_source:
    index: "{{ bundle_stocks[inventory_hostname].index }}"

# Last, since only a node that uses the bundle tells a later run to take the control host back online.
- name: Offline | So does apt on the control host
  rackwright.fleet.bundle_source:
    index: "{{ bundle_stocks[site_plan.control].index }}"
  delegate_to: "{{ site_plan.control }}"
  when: inventory_hostname == bundle_through
