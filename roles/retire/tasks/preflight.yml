---
- name: Preflight | The inventory is valid
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: check

- name: Preflight | The nodes are named in full  # noqa: run-once[task]
  rackwright.fleet.retirement:
    step: choose
    nodes: "{{ retire_nodes }}"
    confirmed_off: "{{ retire_confirmed_off }}"
  register: retire_choice
  run_once: true

- name: Preflight | Every other host is left alone
  ansible.builtin.meta: end_host
  when: inventory_hostname not in retire_choice.nodes

# Not in the block, where an unreachable node would end the run even if that is ignored.
- name: Preflight | It is known whether the node answers
  rackwright.fleet.node_state:
    host_root: "{{ site_host_root }}"
  register: retire_observation
  ignore_unreachable: true

- name: Preflight | Every named node can be retired, or none is
  any_errors_fatal: true
  block:
    - name: Preflight | No named node has failed so far
      ansible.builtin.assert:
        that: retire_choice.nodes is subset(ansible_play_hosts)
        fail_msg: Another named node could not be read, so nothing was changed. See its error above.
        quiet: true

    - name: Preflight | The controller answers; if not, run site.yml first
      ansible.builtin.command: rackwright-controller members
      delegate_to: "{{ site_plan.control }}"
      register: retire_members
      changed_when: false
      check_mode: false

    - name: Preflight | The node can be powered off, or is known to be off
      rackwright.fleet.retirement:
        step: judge
        observation: "{{ retire_observation }}"
        members: "{{ retire_members.stdout }}"
        confirmed_off: "{{ retire_choice.confirmed_off }}"
      register: retire_course

    - name: Preflight | The control host runs this release, and knows the inventory
      ansible.builtin.include_role:
        name: rackwright.fleet.power_controller
      when: not ansible_check_mode
