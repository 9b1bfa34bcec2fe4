"""How the nodes differ from the inventory."""
