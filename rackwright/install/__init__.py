"""Installing Ubuntu on a bare machine, from the machine that runs Ansible."""
