"""What researchers need on a node: accounts, NAS mounts and the CUDA toolkit."""
