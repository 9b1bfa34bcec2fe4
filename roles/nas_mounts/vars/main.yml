---
nas_mounts_packages: [nfs-common]
