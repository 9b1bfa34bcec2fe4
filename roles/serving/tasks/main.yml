---
- name: The NAS can be read
  ansible.builtin.include_tasks: nas.yml
  when: not serving_plan.is_whole

- name: The engines' images are on the node
  ansible.builtin.include_role:
    name: rackwright.fleet.docker
    tasks_from: image
  vars:
    docker_image: "{{ serving_image }}"
  loop: "{{ serving_plan.images | reject('in', site_node.images) }}"
  loop_control:
    loop_var: serving_image

# The proof needs Python, which llama.cpp's image lacks. Its replicas prove it as they start.
- name: They reach the GPUs
  ansible.builtin.include_role:
    name: rackwright.fleet.container_toolkit
    tasks_from: prove
  vars:
    container_toolkit_image: "{{ serving_image }}"
  loop: "{{ serving_plan.images | list }}"
  loop_control:
    loop_var: serving_image
  when: not site_node.in_service and serving_plan.images[serving_image] == 'vllm'

- name: The front has a group
  ansible.builtin.group:
    name: rackwright-front
    system: true
  when: "'rackwright-front' not in site_node.groups"

- name: Replicas have a unit, and folders at each boot
  rackwright.fleet.files:
    seen: "{{ site_node.own_files }}"
    files:
      - path: /etc/systemd/system/rackwright-model@.service
        content: "{{ lookup('ansible.builtin.file', 'rackwright-model@.service', rstrip=false) }}"
      - path: /etc/tmpfiles.d/rackwright-models.conf
        content: "{{ lookup('ansible.builtin.file', 'rackwright-models.conf', rstrip=false) }}"
  register: serving_copies

# A node with someone's work on its GPUs, which a reload could take away, does not get this far.
- name: Systemd has read them
  ansible.builtin.systemd_service:
    daemon_reload: true
  when: serving_copies is changed  # noqa: no-handler
