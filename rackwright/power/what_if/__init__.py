"""`rackwright power what-if`: what it is given, what it works out, and how it shows that."""
