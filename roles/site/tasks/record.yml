---
# Takes site_setback: its kind, and a detail that gives cause and cure. Its stage is by default this one.
- name: Record | The summary knows the setback
  ansible.builtin.set_fact:
    site_setbacks: "{{ site_setbacks + [{'stage': site_stage_reached} | combine(site_setback)] }}"
