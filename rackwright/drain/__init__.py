"""Clearing a node's GPUs of all work, and giving the node its service back."""
