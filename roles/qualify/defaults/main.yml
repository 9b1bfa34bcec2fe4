---
qualify_level: standard
qualify_soak_hours: 1
qualify_again: false
qualify_power_wait_seconds: auto
qualify_scratch: ""
qualify_network: true
qualify_network_port: 5201
qualify_nccl: false
qualify_environment: {}
