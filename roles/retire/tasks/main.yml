---
- name: Preflight
  ansible.builtin.import_tasks: preflight.yml

- name: Drain
  ansible.builtin.include_tasks: drain.yml
  when: retire_course.is_on

- name: Check mode tells what would follow
  ansible.builtin.debug:
    msg: >-
      {{ inventory_hostname }} would {{ 'lose the credentials of the site, be powered off, and' if retire_course.is_on else '' }}
      leave the gateway, monitoring and the power budget. Its certificate would be revoked, and its reports kept.
  changed_when: true
  when: ansible_check_mode and (retire_course.is_on or inventory_hostname not in site_plan.retired)

- name: Check mode goes no further
  ansible.builtin.meta: end_host
  when: ansible_check_mode

- name: Leave
  ansible.builtin.import_tasks: leave.yml

- name: Shut down
  ansible.builtin.include_tasks: shut_down.yml
  when: retire_course.is_on

# Only now, since a node that is on can draw them.
- name: Its watts go to the other nodes
  ansible.builtin.command:
    argv: "{{ ['rackwright-controller', 'retire', inventory_hostname, '--powered-off'] + retire_cleaned_option }}"
  vars:
    retire_cleaned_option: "{{ ['--cleaned'] if retire_course.is_on else [] }}"
  delegate_to: "{{ site_plan.control }}"
  register: retire_release
  changed_when: retire_release.rc == 0 and (retire_release.stdout | from_json).changed

- name: Its reports are kept, apart from the fleet's
  rackwright.fleet.retirement:
    step: archive
    reports_dir: "{{ site_reports_dir }}"
  throttle: 1

- name: It is retired
  ansible.builtin.debug:
    msg: >-
      {{ inventory_hostname }} is retired. Unplug it: its watts are given away, and a power cut may switch it on again.
      {{ '' if retire_course.is_on or inventory_hostname not in retire_choice.confirmed_off
         else 'Its disk still holds its revoked key and the settings of its models.' }}
      Keep {{ inventory_dir }}/retired.txt with the inventory. Its reports are under {{ site_reports_dir }}/retired.
