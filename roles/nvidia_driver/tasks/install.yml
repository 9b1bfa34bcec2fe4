---
- name: Install | Repository
  ansible.builtin.import_tasks: repository.yml

- name: Install | The pinned driver is on offer
  when: not ansible_check_mode
  block:
    - name: Install | The package lists are fresh
      ansible.builtin.import_role:
        name: rackwright.fleet.packages
        tasks_from: update

    - name: Install | Apt's candidate is known
      ansible.builtin.command:
        argv: [apt-cache, policy, "{{ nvidia_driver_packages[0] }}"]
      environment: {LC_ALL: C}
      changed_when: false
      register: nvidia_driver_policy

    # With a pin on a version that the repository lacks, apt takes the newest driver without a word.
    - name: Install | The candidate is the pinned driver
      ansible.builtin.assert:
        that: nvidia_driver_candidate.startswith(nvidia_driver_version ~ '-')
        fail_msg: >-
          For {{ nvidia_driver_packages[0] }}, apt offers {{ nvidia_driver_candidate }}, not {{ nvidia_driver_version }}.
          Set nvidia_driver_version, or point nvidia_driver_repository at a mirror that has it.
        quiet: true
      vars:
        nvidia_driver_candidate: >-
          {{ nvidia_driver_policy.stdout | regex_findall('Candidate: (.+)') | first | default('nothing') }}

- name: Install | Nobody has begun to use the present driver
  ansible.builtin.include_role:
    name: rackwright.fleet.site
    tasks_from: defer_if_busy
  when: site_node.loaded_driver is not none

- name: Install | Another driver is out of the way
  when: nvidia_driver_plan.remove | length > 0
  block:
    - name: Install | The other driver's packages are gone
      ansible.builtin.include_role:
        name: rackwright.fleet.packages
      vars:
        packages_wanted: []
        packages_unwanted: "{{ nvidia_driver_plan.remove }}"

    - name: Install | The node's state without them is known
      ansible.builtin.import_role:
        name: rackwright.fleet.site
        tasks_from: observe

- name: Install | The driver is installed
  ansible.builtin.include_role:
    name: rackwright.fleet.packages
  vars:
    packages_wanted: "{{ nvidia_driver_packages }}"

- name: Install | The node's new state is known
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: observe
