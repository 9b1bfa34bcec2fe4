---
drain_reason: planned work
drain_wait_seconds: 600
drain_kill: []
drain_kill_grace_seconds: 30
drain_ready_seconds: 1800
