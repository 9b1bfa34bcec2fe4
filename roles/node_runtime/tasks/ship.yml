---
- name: Ship | The release and its libraries have folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: ["{{ node_runtime_archives.release.folder }}", "{{ node_runtime_archives.libraries.folder }}"]

- name: Ship | It is known whether the libraries are there
  ansible.builtin.stat:
    path: "{{ node_runtime_archives.libraries.folder }}/complete"
  register: node_runtime_libraries

- name: Ship | The libraries are there
  when: not node_runtime_libraries.stat.exists
  block:
    - name: Ship | The wheels are on the machine
      ansible.builtin.copy:
        src: "{{ node_runtime_archives.libraries.archive }}"
        dest: "{{ node_runtime_archives.libraries.folder }}/wheels.tar"
        mode: "0644"

    - name: Ship | The wheels are installed
      ansible.builtin.script:
        cmd: install_wheels.sh {{ node_runtime_archives.libraries.folder | quote }}
        creates: "{{ node_runtime_archives.libraries.folder }}/complete"

- name: Ship | The sources are on the machine
  ansible.builtin.unarchive:
    src: "{{ node_runtime_archives.release.archive }}"
    dest: "{{ node_runtime_archives.release.folder }}"
    mode: u=rwX,go=rX

# Last, so that an interrupted run leaves the earlier release in use, and the next run starts over.
- name: Ship | The commands are on the path, and the release is the current one
  ansible.builtin.command:
    argv: "{{ ['sh', '-s', node_runtime_archives.release.folder] + node_runtime_archives.commands }}"
    stdin: "{{ lookup('ansible.builtin.file', 'switch_release.sh') }}"
  register: node_runtime_switch
  changed_when: node_runtime_switch.stdout == 'switched'
