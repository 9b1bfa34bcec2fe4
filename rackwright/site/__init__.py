"""The inventory as a typed model. Nodes lack Ansible, so the model and its arithmetic must not import it."""
