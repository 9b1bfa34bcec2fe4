"""Who should get the spare watts. Safety does not rest on it: the ledger checks every plan."""
