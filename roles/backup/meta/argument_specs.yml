---
argument_specs:
  main: &backup
    short_description: A backup of the control host, for backup.yml and restore.yml
    options:
      backup_file:
        type: str
        description: The file to restore. For a backup, a new file or a folder; if empty, `backups/` in the site's folder.
      backup_passphrase_file:
        type: str
        description: A file that holds the passphrase. If empty, the environment's `RACKWRIGHT_BACKUP_PASSPHRASE` does.
      backup_replace_ca:
        type: bool
        description: Restore although the control host or the nodes have another CA. What is replaced is kept.
      backup_old_controller_is_off:
        type: bool
        description: Restore although no node could be asked whether the old controller still runs.
  restore: *backup
