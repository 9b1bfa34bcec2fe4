"""Soaking a node for a buyer, and leaving nothing of the site on it."""
