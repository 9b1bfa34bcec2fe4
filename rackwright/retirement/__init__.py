"""A node leaves the site for good, or comes back on purpose."""
