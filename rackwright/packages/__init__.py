"""Apt and dpkg on a machine that others use too: waiting for their locks, and finishing their installs.

These files run on bare nodes, inside Ansible's modules, through the links in plugins/module_utils/packages.
They import only the standard library and, by relative names, each other.
"""
