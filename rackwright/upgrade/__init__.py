"""Moving a node to another driver, kernel or toolkit, and back.

The files that plugins/module_utils/upgrade links to run inside an Ansible module, whatever release the node
has. They import only the standard library and, by relative names, other such files.
"""
