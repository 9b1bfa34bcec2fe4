---
packages_lock_wait_seconds: 600
