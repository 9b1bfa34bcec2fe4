"""Adding nodes to the inventory."""
