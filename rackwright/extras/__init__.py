"""What researchers need on a node: accounts, NAS mounts and the CUDA toolkit.

The files that plugins/module_utils/extras links to run on the nodes, inside Ansible's modules. They import
only the standard library and, by relative names, files that are linked likewise.
"""
