"""Clearing a node's GPUs of all work, and giving the node its service back.

The files that plugins/module_utils/drain links to run inside an Ansible module, whatever release the node
has. They import only the standard library and, by relative names, each other.
"""
