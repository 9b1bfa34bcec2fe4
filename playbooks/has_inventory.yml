---
# With no host to run on, Ansible would skip every play and report success.
- name: Find the inventory
  hosts: "{{ 'all' if groups['all'] else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: The inventory lists a host  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: >-
          There is no inventory here, or it lists no host, so nothing was done. Run this in the site's folder, which has
          ansible.cfg, or name an inventory with -i. `rackwright init DIR` makes such a folder.
      run_once: true
      when: groups['all'] | length == 0
