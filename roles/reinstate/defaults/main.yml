---
reinstate_nodes: []
reinstate_erased: []
