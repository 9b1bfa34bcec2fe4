---
retire_nodes: []
retire_confirmed_off: []
retire_shutdown_seconds: 30
