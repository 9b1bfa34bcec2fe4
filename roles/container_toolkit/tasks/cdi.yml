---
- name: CDI | It is known which devices CDI offers
  ansible.builtin.command: nvidia-ctk cdi list
  register: container_toolkit_devices
  changed_when: false

- name: CDI | A dead card does not keep the others from containers
  ansible.builtin.include_tasks: dead_card.yml
  when: container_toolkit_has_dead_card

# The toolkit writes the specification at each boot. A stored copy would go stale with the driver.
- name: CDI | It offers the GPUs
  ansible.builtin.systemd_service:
    name: nvidia-cdi-refresh.service
    state: restarted
  when:
    - not ansible_check_mode and not container_toolkit_has_dead_card
    - "'nvidia.com/gpu=all' not in container_toolkit_devices.stdout"
