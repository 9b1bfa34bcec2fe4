---
- name: The image is on the node
  ansible.builtin.include_role:
    name: rackwright.fleet.docker
    tasks_from: image
  vars:
    docker_image: "{{ dcgm_exporter_image }}"
  when: dcgm_exporter_image not in site_node.images

- name: The exporter runs, knows which fields to read, and reports the GPUs
  rackwright.fleet.unit:
    name: rackwright-dcgm-exporter.service
    definition: "{{ lookup('ansible.builtin.template', 'rackwright-dcgm-exporter.service.j2') }}"
    files:
      - path: "{{ dcgm_exporter_folder }}/counters.csv"
        content: "{{ lookup('ansible.builtin.file', 'counters.csv', rstrip=false) }}"
    restart_after: ["{{ dcgm_exporter_folder }}"]
    # DCGM may not start beside a faulty card. That must not keep the other cards from serving.
    answers: "{{ omit if site_node.gpu_error or site_share.disabled_gpus else dcgm_exporter_page }}"
  vars:
    dcgm_exporter_page: {url: "http://{{ dcgm_exporter_listen }}/metrics", text: DCGM_FI_DEV_, seconds: 90}
