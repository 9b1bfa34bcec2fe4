"""Backing up the control host, and restoring it on another machine."""
