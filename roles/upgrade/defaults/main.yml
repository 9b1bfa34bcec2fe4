---
upgrade_canary: ""
upgrade_batch_size: 25%
upgrade_tolerance_percent: 7
upgrade_take_over: false
