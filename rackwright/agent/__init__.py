"""The `rackwright-agent` program: it joins `power.agent`, the health watch and the replicas."""
