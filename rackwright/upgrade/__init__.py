"""Moving a node to another driver, kernel or toolkit, and back."""
