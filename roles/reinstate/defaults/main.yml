---
reinstate_nodes: []
