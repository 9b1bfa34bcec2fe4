"""The controller's HTTP routes, by who may call them."""
