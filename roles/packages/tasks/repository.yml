---
# A second entry for the same address, with another key, would break all of apt.
- name: Repository | It is added unless apt has it
  when:
    - not bundle_dir | default('', true)
    - packages_repository.url.split()[0].rstrip('/') not in packages_state.apt_sources
  block:
    - name: Repository | The signing key is stored for {{ packages_repository.name }}
      ansible.builtin.get_url:
        url: "{{ packages_repository.key }}"
        dest: /usr/share/keyrings/rackwright-{{ packages_repository.name }}.asc
        mode: "0644"

    - name: Repository | Apt knows the repository {{ packages_repository.name }}
      ansible.builtin.template:
        src: repository.sources.j2
        dest: /etc/apt/sources.list.d/rackwright-{{ packages_repository.name }}.sources
        mode: "0644"
