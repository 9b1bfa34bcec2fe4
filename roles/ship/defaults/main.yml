---
ship_nodes: []
ship_soak_hours: 8
ship_soak_again: false
ship_buyer_keys: []
ship_keep: []
ship_site_addresses: []
ship_public_domains: [ubuntu.com, debian.org, nvidia.com, nvidia.github.io, launchpadcontent.net]
