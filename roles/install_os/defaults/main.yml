---
install_os_nodes: []
install_os_no_controller: false
install_os_power_off: false

install_os_disk_serial: ""
install_os_method: redfish
install_os_hostname: ""
install_os_ssh_keys: []
install_os_password_hash: ""
install_os_address: ""
install_os_interface: ""
install_os_gateway: ""
install_os_nameservers: []
install_os_image_valid_days: 7

install_os_bmc: ""
install_os_bmc_user: admin
install_os_bmc_password: ""
install_os_bmc_fingerprint: ""
install_os_bmc_ca: ""
install_os_bmc_timeout_seconds: 120
install_os_media_settle_seconds: 15
install_os_timeout_seconds: 5400
install_os_boot_timeout_seconds: 1200

install_os_iso: https://releases.ubuntu.com/24.04.4/ubuntu-24.04.4-live-server-amd64.iso
install_os_iso_sha256: e907d92eeec9df64163a7e454cbc8d7755e8ddc7ed42f99dbc80c40f1a138433
install_os_image_dir: ""
install_os_media_address: ""
install_os_media_protocol: https
install_os_media_port: 0
install_os_at_once: 4
