---
drain_settings:
  drain_reason: "{{ drain_reason }}"
  drain_wait_seconds: "{{ drain_wait_seconds }}"
  drain_kill: "{{ drain_kill }}"
  drain_kill_grace_seconds: "{{ drain_kill_grace_seconds }}"
  drain_ready_seconds: "{{ drain_ready_seconds }}"
