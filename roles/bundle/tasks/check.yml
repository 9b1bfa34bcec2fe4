---
- name: Check | There is a control host to serve it
  ansible.builtin.fail:
    msg: bundle_dir is set, and the inventory's group control has no host. Add one, since it serves the bundle.
  when: site_plan.control is falsy

- name: Check | The bundle is held against this node
  rackwright.fleet.bundle_check:
    folder: "{{ bundle_dir }}"
    duty: node
    name: this node
    machine: "{{ site_node }}"
    url: "{{ bundle_url }}"
  register: bundle_for_node

- name: Check | One of the nodes that it suits asks for the control host
  ansible.builtin.set_fact:
    bundle_through: >-
      {{ ansible_play_batch | map('extract', hostvars) | selectattr('bundle_for_node.stock', 'defined')
         | map(attribute='inventory_hostname') | first | default('') }}

- name: Check | Control host
  when: inventory_hostname == bundle_through
  block:
    - name: Check | The control host's state is read
      rackwright.fleet.node_state:
        host_root: "{{ site_host_root }}"
      register: bundle_control_host
      delegate_to: "{{ site_plan.control }}"
      ignore_unreachable: true

    - name: Check | The bundle is held against the control host
      rackwright.fleet.bundle_check:
        folder: "{{ bundle_dir }}"
        duty: control
        name: the control host
        machine: "{{ bundle_control_host.state }}"
        url: "{{ bundle_control_url }}"
      register: bundle_for_control
      when: bundle_control_host is reachable

- name: Check | It is known whether the bundle is sound, and has what both need
  ansible.builtin.set_fact:
    bundle_refusal: >-
      {{ bundle_for_node.refusal or hostvars[bundle_through].bundle_for_control.refusal
         | default('The control host serves the bundle, and does not answer. Check its power, network and SSH login.') }}

# In site.yml, a node that has limits is refused later, so that a lost stick never costs it a change of them.
- name: Check | It will do
  ansible.builtin.fail:
    msg: "{{ bundle_refusal }}"
  when:
    - bundle_refusal | length > 0 and not bundle_is_optional | default(false)
    - site_stage != 'check' or not (site_node.in_service or site_node.share_watts is not none)

- name: Check | The roles know what each machine gets from it
  ansible.builtin.set_fact:
    bundle_stocks: >-
      {{ {site_plan.control: hostvars[bundle_through].bundle_for_control.stock, inventory_hostname: bundle_for_node.stock} }}
    bundle_may_reload: >-
      {{ site_plan.control in site_disturb_names or not hostvars[bundle_through].bundle_control_host.state.gpus_in_use }}
  when: bundle_refusal | length == 0
