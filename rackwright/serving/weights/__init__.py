"""A model's files: what they say before they are fetched, and the node's store of them."""
