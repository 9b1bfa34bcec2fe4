"""What runs on the control host and the nodes. They may be bare, so it needs only the standard library."""
