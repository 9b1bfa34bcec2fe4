---
backup_file: ""
backup_passphrase_file: ""
backup_replace_ca: false
backup_old_controller_is_off: false
