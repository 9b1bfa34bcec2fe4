---
- name: Drain | Clear
  ansible.builtin.import_tasks: clear.yml

- name: Drain | A busy node stays in the site
  when: retire_verdict.obstacle | length > 0
  block:
    # Half upgraded, it has no driver that has passed.
    - name: Drain | It has its service back
      ansible.builtin.import_role:
        name: rackwright.fleet.drain
        tasks_from: undo
      when: inventory_hostname not in site_plan.retired and not retire_cleared.state.upgrade_unfinished

    - name: Drain | It is not retired
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }} stays on, and keeps its watts. {{ retire_verdict.obstacle }}"

- name: Drain | Its last report is on this machine
  rackwright.fleet.collect_report:
    path: /var/lib/rackwright/qualification/report.json
    reports_dir: "{{ site_reports_dir }}"
    stale_sha256:
  register: retire_collected
  failed_when: retire_collected is failed and 'not found' not in retire_collected.msg | lower
  when:
    - not ansible_check_mode
    - inventory_hostname not in site_plan.retired
    - (site_reports_dir, inventory_hostname, 'report.json') | path_join is not file
