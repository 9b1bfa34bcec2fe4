"""Drafting the inventory of nodes that already run."""
