---
- name: Survey | Nothing is changed
  check_mode: true
  block:
    - name: Survey | The accounts are valid, and can be made
      rackwright.fleet.accounts:
        settings:
          accounts_users: "{{ accounts_users | default({}) }}"
          accounts_groups: "{{ accounts_groups | default({}) }}"
        survey: true

    - name: Survey | The mounts are valid, and hide nothing
      rackwright.fleet.nas_mounts:
        settings:
          nas_mounts_shares: "{{ nas_mounts_shares | default({}) }}"
        survey: true

    - name: Survey | The driver can run the toolkit
      rackwright.fleet.cuda_toolkit:
        settings:
          cuda_toolkit_version: "{{ cuda_toolkit_version | default('') }}"
        survey: true
