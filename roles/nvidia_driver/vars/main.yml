---
nvidia_driver_plan: "{{ site_node | rackwright.fleet.driver_plan(nvidia_driver_version | string) }}"
nvidia_driver_persistence_settings: /etc/systemd/system/nvidia-persistenced.service.d/rackwright.conf
nvidia_driver_not_persistent: "{{ site_node | rackwright.fleet.enabled_gpus(site_share) | rejectattr('persistent') }}"
nvidia_driver_pin_path: /etc/apt/preferences.d/rackwright-nvidia-driver.pref
nvidia_driver_pin: "{{ lookup('ansible.builtin.template', 'driver.pref.j2') }}"
