---
docker_settings_path: /etc/docker/daemon.json
docker_minimum_version: "26.1"  # for the container toolkit's CDI specification
docker_present_settings: >-
  {{ docker_settings_text.content | default('') | b64decode | rackwright.fleet.json_settings(docker_settings_path) }}
docker_merged_settings: >-
  {{ docker_present_settings
     | combine(docker_daemon_options, {'features': {'cdi': true}}, recursive=true, list_merge='append_rp') }}
