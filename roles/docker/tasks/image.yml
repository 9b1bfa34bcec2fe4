---
# Takes docker_image. Units start with --pull=never, so this is the only time that a registry is asked.
- name: Image | The node has {{ docker_image }}
  rackwright.fleet.image:
    name: "{{ docker_image }}"
    bundled: "{{ bundle_stocks[inventory_hostname].images[docker_image] | default(omit) }}"
