---
bundle_dir: ""
bundle_port: 7445
bundle_platform: ubuntu-24.04
bundle_architecture: x86_64
bundle_system_repositories: []
bundle_extra_packages: []
bundle_dpkg_status: ""
