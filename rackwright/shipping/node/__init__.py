"""What runs on the node. Every path is taken under a `Machine`'s root."""
