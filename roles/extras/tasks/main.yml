---
- name: The stage runs, for each role apart, so that one's failure does not stop the next
  ansible.builtin.include_role:
    name: rackwright.fleet.site
  vars:
    site_stage: extras
    # A key is revoked also on a node that is busy, or has failed.
    site_stage_despite: [controller, provision, limit, qualify, enroll, front, gateway, serve, exporters, monitor, extras]
    site_steps:
      - {role: "{{ extras_role }}"}
  loop: [rackwright.fleet.accounts, rackwright.fleet.nas_mounts, rackwright.fleet.cuda_toolkit]
  loop_control:
    loop_var: extras_role
