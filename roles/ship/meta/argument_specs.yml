---
argument_specs:
  main:
    short_description: Shipping. A node is soaked for a buyer, and keeps nothing of the site
    options:
      ship_nodes:
        type: list
        elements: str
        description: The nodes that `playbooks/ship.yml` works on. It counts only when given with `-e`.
      ship_soak_hours:
        type: float
        description: How long the cards are under load, up to 30 days.
      ship_soak_again:
        type: bool
        description: Soak a node even though it has passed such a soak in the last week.
      ship_buyer_keys:
        type: raw
        description: >-
          The buyer's SSH public keys, as a list or as lines. With them, the last step ends the site's own login,
          and gives the node new host keys. Without them, the report says that the login is left.
      ship_keep:
        type: list
        elements: path
        description: Files and folders on the node that are neither removed nor searched. The report lists them.
      ship_site_addresses:
        type: list
        elements: str
        description: Names, domains and IP addresses to search the node for, beside those in the inventory.
      ship_public_domains:
        type: list
        elements: str
        description: Apt sources under these domains stay on the node. All others are taken to be the site's.
