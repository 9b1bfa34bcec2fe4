---
- name: The stage runs
  ansible.builtin.import_role:
    name: rackwright.fleet.site
  vars:
    site_stage: extras
    # A key is revoked also on a node that is busy, or has failed.
    site_stage_despite: [controller, provision, limit, qualify, enroll, front, gateway, serve, exporters, monitor]
    site_steps:
      - {role: rackwright.fleet.accounts}
      - {role: rackwright.fleet.nas_mounts}
      - {role: rackwright.fleet.cuda_toolkit}
