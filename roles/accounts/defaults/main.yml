---
accounts_users: {}
accounts_groups: {}
