---
- name: People have their accounts, keys, groups and sudo
  rackwright.fleet.accounts:
    settings:
      accounts_users: "{{ accounts_users }}"
      accounts_groups: "{{ accounts_groups }}"
