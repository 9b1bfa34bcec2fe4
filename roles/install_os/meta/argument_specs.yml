---
argument_specs:
  main:
    short_description: Installing Ubuntu 24.04, with playbooks/install_os.yml
    options:
      install_os_nodes:
        type: list
        elements: str
        description: The nodes to erase and install. Only as `-e install_os_nodes=NODE,NODE`.
      install_os_no_controller:
        type: bool
        description: Confirms that a control host which cannot be asked has no controller. Only with `-e`.
      install_os_power_off:
        type: bool
        description: Allows shutting down a named node that is powered on. Only with `-e`.
      install_os_disk_serial:
        type: str
        description: The disk to erase, by its serial number or udev's `ID_SERIAL`. Required.
      install_os_method:
        type: str
        description: "`redfish` boots the image through the BMC. `usb` only writes it to a file."
      install_os_hostname:
        type: str
        description: By default the node's name, up to its first dot.
      install_os_ssh_keys:
        type: raw
        description: The public keys that may log in. By default those of the identity files that SSH uses for the node.
      install_os_password_hash:
        type: str
        no_log: true
        description: A password for the console, from `openssl passwd -6`. By default there is none.
      install_os_address:
        type: str
        description: A static address, as `ADDRESS/PREFIX`. By default every port uses DHCP.
      install_os_interface:
        type: str
        description: The port that gets the static address, by MAC address or name.
      install_os_gateway:
        type: str
        description: The default route, with a static address.
      install_os_nameservers:
        type: list
        elements: str
        description: DNS servers, with a static address.
      install_os_image_valid_days:
        type: int
        description: After this long, an image erases nothing.
      install_os_bmc:
        type: str
        description: The BMC, as `HOST` or `HOST:PORT`. If it has several systems, add `/redfish/v1/Systems/ID`.
      install_os_bmc_user:
        type: str
        description: The login at the BMC.
      install_os_bmc_password:
        type: str
        no_log: true
        description: Its password. Keep it in Ansible Vault, or look it up in the environment.
      install_os_bmc_fingerprint:
        type: str
        description: The SHA-256 fingerprint of the BMC's certificate. If set, only that certificate is accepted.
      install_os_bmc_ca:
        type: path
        description: A file with the CA that signed the BMC's certificate. By default the public CAs are trusted.
      install_os_bmc_timeout_seconds:
        type: int
        description: How long the BMC may take over each step, and a running system to shut down.
      install_os_media_settle_seconds:
        type: int
        description: The wait between attaching the image and powering on.
      install_os_timeout_seconds:
        type: int
        description: How long the installer may take.
      install_os_boot_timeout_seconds:
        type: int
        description: How long the new system may take to answer over SSH.
      install_os_iso:
        type: str
        description: Ubuntu Server 24.04's official ISO, as a URL or a local file.
      install_os_iso_sha256:
        type: str
        description: Its checksum, from Ubuntu's signed `SHA256SUMS`.
      install_os_image_dir:
        type: path
        description: Where the nodes' images are written. By default `.install/` beside the inventory.
      install_os_media_address:
        type: str
        description: The IP address of this machine on which images are served. By default the one that leads to the BMC.
      install_os_media_protocol:
        type: str
        description: "`https`, or `http` for a BMC that takes nothing else."
      install_os_media_port:
        type: int
        description: The image server's port. 0 is the protocol's own, which AMI's BMCs need.
      install_os_at_once:
        type: int
        description: How many nodes are installed side by side. Each needs room for its own image.
