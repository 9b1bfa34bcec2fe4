"""Apt and dpkg on a machine that others use too: waiting for their locks, and finishing their installs."""
