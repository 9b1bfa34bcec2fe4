---
# At every run, so that a controller which has lost its register gets the curves again.
- name: The node is a member of its power group
  ansible.builtin.command:
    argv: [rackwright-controller, enroll, "{{ inventory_hostname }}", --verdict, "{{ enrollment_verdict }}", --curves]
    stdin: "{{ qualify_collected.curves_json }}"
  vars:
    enrollment_verdict: "{{ qualify_plan.verdict or qualify_judgement.verdict }}"
  delegate_to: "{{ site_plan.control }}"
  register: enrollment_answer
  changed_when: enrollment_answer.rc == 0 and (enrollment_answer.stdout | from_json).changed
  when: not ansible_check_mode

- name: Workloads may start on the node
  rackwright.fleet.files:
    files:
      - path: "{{ enrollment_marker }}"
        content: "Written by Rackwright. This node has passed qualification, and may run workloads.\n"

- name: The summary knows that the node is in service
  ansible.builtin.set_fact:
    enrollment_in_service: true
  when: not ansible_check_mode
