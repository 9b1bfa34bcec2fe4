---
nas_mounts_shares: {}
