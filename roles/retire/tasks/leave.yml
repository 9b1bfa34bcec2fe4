---
# From here on site.yml leaves the node out, and the controller reserves its watts until it is off.
- name: Leave | The inventory knows that it is retired
  rackwright.fleet.retirement:
    step: record

- name: Leave | Its certificate is revoked, and its name gets no other
  ansible.builtin.command:
    argv: [rackwright-controller, retire, "{{ inventory_hostname }}"]
  delegate_to: "{{ site_plan.control }}"
  register: retire_revocation
  changed_when: retire_revocation.rc == 0 and (retire_revocation.stdout | from_json).changed

- name: Leave | The site is planned without it
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: check

# One node's turn serves for all, so its failure must stop them all.
- name: Leave | It gets no requests, and raises no alerts
  any_errors_fatal: true
  block:
    - name: Leave | The control host follows the plan
      ansible.builtin.include_role:
        name: "{{ retire_follower }}"
      loop: [rackwright.fleet.gateway, rackwright.fleet.monitoring]
      loop_control:
        loop_var: retire_follower
