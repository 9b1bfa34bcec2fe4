---
- name: Undo | What the drain stopped runs again
  rackwright.fleet.drain:
    settings: "{{ drain_settings }}"
    undo: true
  register: drain_answer

- name: Undo | It is known whether the node has its service back
  ansible.builtin.set_fact:
    drain_undone: "{{ drain_answer.outcome }}"
