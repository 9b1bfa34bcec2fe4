---
# What it depends on may reload systemd, which can take the GPUs from a container.
- name: Install | Nobody's work is disturbed
  ansible.builtin.import_role:
    name: rackwright.fleet.site
    tasks_from: defer_if_busy

- name: Install | Apt knows NVIDIA's repository
  ansible.builtin.import_role:
    name: rackwright.fleet.packages
    tasks_from: repository
  vars:
    packages_repository:
      name: cuda-toolkit
      url: "{{ cuda_toolkit_repository }}"
      key: "{{ cuda_toolkit_repository_key }}"

- name: Install | The toolkit is there, and the links to another are as they were
  block:
    - name: Install | The toolkit is installed, and no part of a driver with it
      ansible.builtin.import_role:
        name: rackwright.fleet.packages
      vars:
        packages_wanted: "{{ cuda_toolkit_packages }}"
        packages_only_add: true
  always:
    - name: Install | The node's new state is known
      ansible.builtin.import_role:
        name: rackwright.fleet.site
        tasks_from: observe

    - name: Install | It is on PATH, and the links are back
      rackwright.fleet.cuda_toolkit:
        settings:
          cuda_toolkit_version: "{{ cuda_toolkit_version }}"
