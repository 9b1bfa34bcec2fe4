---
# Shipping needs no controller. But one that runs lends out the watts of a node that it does not know.
- name: Controller | It is known whether the site has one
  ansible.builtin.stat:
    path: /etc/rackwright/controller
  delegate_to: "{{ ship_control }}"
  register: ship_controller
  ignore_unreachable: true
  when: site_plan.control is not none

- name: Controller | The control host answers
  ansible.builtin.assert:
    that: ship_controller is not unreachable
    fail_msg: >-
      The control host {{ site_plan.control }} does not answer, so nothing shows that the wiring has room.
      Bring it back. A bench that has none needs no group control in its inventory.
    quiet: true

- name: Controller | It knows the whole inventory
  ansible.builtin.include_role:
    name: rackwright.fleet.power_controller
  when: ship_controller.stat.exists | default(false)
